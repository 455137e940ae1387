-- HTTP basic authentication. It remembers verdicts, so that few requests wait for a slow hash.
local hash_queue = require("hash-queue")
local hashes = require("hashes")
local hawser = require("hawser")

local basic_auth = {}

-- The time that a hash takes grows with the password.
local LONGEST_PASSWORD = 256
local REMEMBERED = 5000
-- A refusal that came at once would let a few clients that never pause keep the thread busy.
local REFUSAL_MS = 50
local TABLE = "localinstance/passwords"

-- `set(key)` asks for a member, and `set(key, true)` adds one.
local function new_set() return hawser.cached(REMEMBERED, function(_, is_added) return is_added end) end

-- Apart, so that guesses push out no right password.
local right, wrong = new_set(), new_set()

-- The stick table serves all threads, and outlasts a reload. Without the pod's secret, its keys help no guess.
local function key_in_table(txn, key)
  return txn.sc:hex(txn.c:digest(hawser.lookup("password-secret") .. key, "sha256")):sub(1, 32)
end

local function refuse_as_busy(txn)
  core.msleep(REFUSAL_MS)
  txn:set_var("txn.denied_by", "basic_auth_busy")
  hawser.refuse(txn, 503, "503 Service Unavailable", { ["retry-after"] = "5" })
end

local function find_out(txn, request)
  local in_table = key_in_table(txn, request.key)
  while not hawser.holds(txn.c:in_table(in_table, TABLE)) do
    local verdict, wait_ms = hash_queue.poll(txn, request)
    if verdict == "right" then break end
    if verdict == "wrong" then return false end
    if verdict == "busy" then refuse_as_busy(txn) end
    core.msleep(wait_ms)
  end
  hash_queue.accept(request)
  txn:set_var("req.right_password", in_table)
  return true
end

local function is_password(txn, tenant, hash, password)
  if not hash or #password > LONGEST_PASSWORD or password:find("\0", 1, true) then return false end
  if hashes.is_quick(hash) then return hashes.matches_quick(txn, hash, password) end
  -- With the hash in the key, no verdict outlives a change of the password.
  local key = txn.c:digest(tenant .. "\0" .. hash .. "\0" .. password, "sha256")
  if right(key) then return true end
  if wrong(key) then
    core.msleep(REFUSAL_MS)
    return false
  end
  local function remember(is_right) (is_right and right or wrong)(key, true) end
  local request = { tenant = tenant, key = key, work = hashes.work(hash, password), remember = remember }
  local is_right = find_out(txn, request)
  remember(is_right)
  return is_right
end

-- The user, or else nil and a challenge.
function basic_auth.verify(txn, check)
  local user, password = txn.f:http_auth_user(), txn.f:http_auth_pass()
  if user and password and is_password(txn, check.tenant, check.hashes[user], password) then return user end
  return nil, "Basic realm=" .. check.realm
end

return basic_auth
