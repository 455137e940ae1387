local digest_auth = require("digest-auth")
local hashes = require("hashes")
local hawser = require("hawser")

-- The time that a hash takes grows with the password.
local LONGEST_PASSWORD = 256
local LONGEST_WAIT_MS = 5000
local LONGEST_CRYPT_MS = 1000
local REMEMBERED = 10000

local accepted, accepted_count = {}, 0
local rests_until = 0

local function wait_for_turn(txn)
  local deadline = hawser.now_ms() + LONGEST_WAIT_MS
  while hawser.now_ms() < rests_until do
    if rests_until > deadline then
      txn:set_var("txn.denied_by", "basic_auth_busy")
      hawser.refuse(txn, 503, "503 Service Unavailable", { ["retry-after"] = "5" })
    end
    core.msleep(rests_until - hawser.now_ms() + math.random(5))
  end
end

-- crypt(3) stops the thread. A rest twice as long after each call keeps a flood of guesses from starving other traffic.
local function crypt_matches(txn, userlist, expected_ms)
  wait_for_turn(txn)
  local started = hawser.now_ms()
  rests_until = started + 3 * math.floor(expected_ms)
  local matched = hawser.holds(txn.f:http_auth(userlist))
  -- A busy machine takes longer than expected, and the clock shows that only after a pause.
  core.msleep(1)
  local taken = math.min(hawser.now_ms() - started, LONGEST_CRYPT_MS)
  rests_until = math.max(rests_until, hawser.now_ms() + 2 * taken)
  return matched
end

-- In place of a hash that only crypt(3) can check, `check.hashes` holds the milliseconds that this takes.
local function is_password(txn, check, user, password)
  local hash = check.hashes[user]
  if not hash or #password > LONGEST_PASSWORD or password:find("\0", 1, true) then return false end
  local needs_crypt = type(hash) == "number"
  -- A userlist is named after its content, so nothing remembered outlives its hash.
  local key = txn.c:digest(table.concat({ needs_crypt and check.userlist or hash, user, password }, "\0"), "sha256")
  if accepted[key] then return true end
  local matched
  if needs_crypt then
    matched = crypt_matches(txn, check.userlist, hash)
  else
    matched = hashes.matches(txn, hash, password)
  end
  if matched then
    if accepted_count >= REMEMBERED then accepted, accepted_count = {}, 0 end
    accepted[key], accepted_count = true, accepted_count + 1
  end
  return matched
end

-- Reads the credentials as `http_auth` does, so that both judge the same ones.
local function verify_basic(txn, check)
  local user, password = txn.f:http_auth_user(), txn.f:http_auth_pass()
  if user and password and is_password(txn, check, user, password) then return user end
  return nil, "Basic realm=" .. check.realm
end

-- Sets txn.user if the request is signed in, and req.challenge if it is not.
hawser.request_action("check_password", hawser.waiting(function(txn)
  local check = hawser.data(txn, "password")
  local user, challenge
  if check.scheme == "digest" then
    user, challenge = digest_auth.verify(txn, check, txn.sf:req_fhdr("authorization"))
  else
    user, challenge = verify_basic(txn, check)
  end
  txn:set_var(user and "txn.user" or "req.challenge", user or challenge)
end))
