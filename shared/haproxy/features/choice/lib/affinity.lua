-- Session cookies. A value is `<pod or hash key>|<id of the Service port>`.
local text = require("text")

local affinity = {}

-- POD_COOKIE in shared/haproxy/features/balancing.ts.
local POD_COOKIE = "hawser-pod"

-- Browsers that drop a cookie with SameSite=None, or take it for Strict.
local function mishandles_same_site(agent)
  local version = tonumber(agent:match("Chrom[eium]+/(%d+)"))
  if version then return version >= 40 and version < 70 end
  return agent:find("CPU iPhone OS 12[_ ]") or agent:find("iPad; CPU OS 12[_ ]")
    or (agent:find("Mac OS X 10_14") and agent:find("Safari"))
end

-- From here on, nginx writes all four digits.
local YEAR_2038 = 2145916800

local function date(time, is_short)
  local day = not is_short and "%d %b %Y" or time < YEAR_2038 and "%d-%b-%y" or "%d-%b-%Y"
  return os.date("!%a, " .. day .. " %H:%M:%S GMT", time)
end

local function attributes(txn, cookie)
  local list = { "" }
  local function add(name, value)
    if value then list[#list + 1] = value == true and name or name .. "=" .. value end
  end
  local expires, same_site = cookie.expiresSeconds, cookie.sameSite
  if same_site == "None" and cookie.sparesOldBrowsers and mishandles_same_site(txn.sf:req_fhdr("user-agent")) then
    same_site = nil
  end
  add("Expires", expires and date(core.now().sec + expires, cookie.hasShortDate))
  add("Max-Age", cookie.maxAgeSeconds)
  add("Domain", cookie.domain)
  add("Path", cookie.path)
  add("Secure", cookie.secure == "always" or (cookie.secure == "on-https" and txn:get_var("txn.scheme") == "https"))
  add("HttpOnly", true)
  add("SameSite", same_site)
  return table.concat(list, "; ")
end

-- The key and the id in the client's cookie, if it has one.
local function session(txn, side)
  return text.read(txn, "cookie", side.affinity.name):match("^([%w.]+)|(%w+)$")
end

function affinity.is_bound_to(txn, side)
  return side.affinity and select(2, session(txn, side)) == side.id
end

-- Sends the request to a pod, if there is one. Should HAProxy pick another, it issues a cookie of this shape.
local function pin(txn, pod, before, after)
  if pod then txn.http:req_add_header("cookie", POD_COOKIE .. "=" .. pod) end
  txn:set_var("txn.cookie_start", before)
  txn:set_var("txn.cookie_end", after)
end

-- For one request only: the cookie that HAProxy may issue expires at once.
function affinity.pin_once(txn, pod)
  pin(txn, pod, POD_COOKIE .. "=", "; Max-Age=0")
end

-- With `has_rival`, a cookie of another Service is replaced, so that the session stays on this side.
function affinity.keep(txn, side, has_rival)
  local cookie, key, id = side.affinity, session(txn, side)
  if not key and not cookie.isPinned then
    -- The name may be that of the application's own cookie, such as JSESSIONID, which must stay as it is.
    local foreign = text.read(txn, "cookie", cookie.name)
    if foreign ~= "" then return txn:set_var("txn.hash_key", foreign) end
  end
  if has_rival and id ~= side.id then key = nil end
  if key and not cookie.isPinned then return txn:set_var("txn.hash_key", key) end
  local ending = "|" .. side.id .. attributes(txn, cookie)
  if cookie.isPinned then return pin(txn, key, cookie.name .. "=", ending) end
  key = txn.f:uuid():gsub("-", "")
  txn:set_var("txn.hash_key", key)
  txn:set_var("txn.hashed_cookie", cookie.name .. "=" .. key .. ending)
end

return affinity
