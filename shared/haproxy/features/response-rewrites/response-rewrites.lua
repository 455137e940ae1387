-- Rewrites the cookies and redirects that a backend sends.
local hawser = require("hawser")
local text = require("text")

-- The new value, or nil. `rest_after` gives what follows a literal match.
local function replace(txn, rule, value, rest_after)
  if not rule.pattern then
    local rest = rest_after(value, text.expand(txn, rule.from))
    return rest and text.header_value(txn, rule.to) .. rest
  end
  local groups = hawser.match(rule.pattern, value)
  if not groups then return nil end
  local state = hawser.state(txn)
  local captures = state.captures
  state.captures = groups
  local replaced = text.header_value(txn, rule.to)
  state.captures = captures
  return replaced
end

local function after_prefix(value, prefix)
  return value:sub(1, #prefix) == prefix and value:sub(#prefix + 1) or nil
end

local function after_domain(value, domain)
  return value:lower():match("^%.?(.*)") == domain:lower():match("^%.?(.*)") and "" or nil
end

local function with_attributes(cookie, attributes)
  for _, name in ipairs({ "Secure", "HttpOnly", "SameSite" }) do
    local value = attributes[name]
    if value ~= nil then
      cookie = cookie:gsub(";%s*(%a*)[^;]*", function(present) return present:lower() == name:lower() and "" end)
      if value then cookie = cookie .. "; " .. name .. (value == true and "" or "=" .. value) end
    end
  end
  return cookie
end

local function with_flags(rules, cookie)
  for _, rule in ipairs(rules) do
    if hawser.test(rule.pattern, cookie:match("^%s*([^=; ]*)")) then return with_attributes(cookie, rule.attributes) end
  end
  return cookie
end

local function rewrite_cookie(txn, rules, cookie)
  cookie = with_flags(rules.cookieFlags or {}, cookie)
  return (cookie:gsub("(;%s*(%a+)%s*=%s*)([^;]*)", function(start, name, value)
    name = name:lower()
    local rule = (name == "domain" and rules.cookieDomain) or (name == "path" and rules.cookiePath)
    local replaced = rule and replace(txn, rule, value, name == "path" and after_prefix or after_domain)
    return replaced and start .. replaced
  end))
end

local function rewrite_refresh(txn, rule, refresh)
  local start, url = refresh:match("^(.-[Uu][Rr][Ll]=)(.*)")
  return start and start .. (replace(txn, rule, url, after_prefix) or url)
end

local function rewrite_header(txn, headers, name, rewrite)
  local values = headers[name]
  if not values then return end
  txn.http:res_del_header(name)
  -- HAProxy counts a header's values from 0.
  for position = 0, #values do txn.http:res_add_header(name, rewrite(values[position]) or values[position]) end
end

core.register_action("rewrite_response", { "http-res" }, function(txn)
  local rules = hawser.data(txn, "response-rewrites")
  if not rules then return end
  local headers = txn.http:res_get_headers()
  if rules.cookieDomain or rules.cookiePath or rules.cookieFlags then
    rewrite_header(txn, headers, "set-cookie", function(cookie) return rewrite_cookie(txn, rules, cookie) end)
  end
  if rules.redirect then
    rewrite_header(txn, headers, "location", function(url) return replace(txn, rules.redirect, url, after_prefix) end)
    rewrite_header(txn, headers, "refresh", function(value) return rewrite_refresh(txn, rules.redirect, value) end)
  end
end)
