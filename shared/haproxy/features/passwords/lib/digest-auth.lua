-- HTTP digest authentication with MD5 (RFC 2617). Nonces are signed times, so no replica keeps any state.
local hashes = require("hashes")

local digest_auth = {}

local NONCE_SECONDS = 60

local function md5(txn, ...)
  return txn.sc:hex(txn.c:digest(table.concat({ ... }, ":"), "md5")):lower()
end

local function nonce_at(txn, check, time)
  local signature = txn.c:digest(check.nonceKey .. txn.c:digest(check.nonceKey .. time, "sha256"), "sha256")
  return time .. "." .. txn.sc:hex(signature):sub(1, 32)
end

local function parameters(header)
  local found = {}
  local function keep(name, value)
    found[name:lower()] = value
    return ""
  end
  -- A name starts only where a word does. Trying each letter of a long word would outlast HAProxy's watchdog.
  header:gsub('%f[%a](%a+)%s*=%s*"([^"]*)"', keep):gsub("%f[%a](%a+)%s*=%s*([^%s,]+)", keep)
  return found
end

local function is_answer(txn, check, sent)
  local secret = check.hashes[sent.username]
  if not (secret and sent.nonce and sent.nc and sent.cnonce and sent.response) then return false end
  if sent.qop ~= "auth" or sent.uri ~= txn:get_var("txn.request_uri") then return false end
  local request = md5(txn, txn.sf:method(), sent.uri)
  return hashes.equal(txn, sent.response, md5(txn, secret, sent.nonce, sent.nc, sent.cnonce, sent.qop, request))
end

-- The user, or else nil and a challenge.
function digest_auth.verify(txn, check, header)
  local sent = parameters(header:match("^[Dd]igest%s+(.*)") or "")
  local now = core.now().sec
  local is_right = is_answer(txn, check, sent)
  local issued = is_right and tonumber(sent.nonce:match("^%d+") or "")
  local is_fresh = issued and math.abs(now - issued) <= NONCE_SECONDS
  if is_fresh and hashes.equal(txn, sent.nonce, nonce_at(txn, check, issued)) then
    return sent.username
  end
  local challenge = 'Digest realm=%s, qop="auth", algorithm=MD5, nonce="%s"%s'
  return nil, challenge:format(check.realm, nonce_at(txn, check, now), is_right and ", stale=true" or "")
end

return digest_auth
