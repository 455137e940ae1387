local hawser = require("hawser")
local path_replacement = require("path_replacement")
local routes = require("routes")
local text = require("text")
local urls = require("urls")

-- The port that the client used. ingress-nginx falls back on its listener's, which no client may be able to reach.
local function port_of(txn, wanted, scheme)
  local named = text.read(txn, "hostHeader"):match(":(%d+)$")
  if not wanted.namesPort then return named and ":" .. named or "" end
  return ":" .. (txn:get_var("txn.forwarded_port") or named or (scheme == "https" and 443 or 80))
end

local function redirect(txn, wanted)
  if not wanted then return end
  if not wanted.otherName then
    return urls.redirect(txn, wanted.status, urls.location(txn, wanted.location), wanted.style)
  end
  local uri, scheme = text.read(txn, "requestUri"), txn:get_var("txn.scheme")
  if not wanted.keepTrailingSlash then uri = uri:gsub("/$", "") end
  urls.redirect(txn, wanted.status, scheme .. "://" .. wanted.otherName .. port_of(txn, wanted, scheme) .. uri)
end

local USUAL_PORTS = { http = "80", https = "443" }

-- The location always names its host, so no path can lead to another.
local function changed_url(txn, cut, start, scheme, host, port)
  scheme = scheme ~= "" and scheme or txn:get_var("txn.scheme")
  host = host ~= "" and host or txn:get_var("txn.host") or ""
  local path = cut ~= "" and path_replacement.replaced(txn, tonumber(cut), start) or txn.sf:path()
  -- A wildcard also takes a Host such as `other.test/.example.test`.
  if not (host:find("^[%w._-]+$") or host:find("^%[[%x:.]+%]$")) or path:sub(1, 1) ~= "/" then
    hawser.send_page(txn, 400)
  end
  local authority = (port == "" or port == USUAL_PORTS[scheme]) and host or host .. ":" .. port
  local query = txn.sf:query()
  return scheme .. "://" .. authority .. path .. (query ~= "" and "?" .. query or "")
end

hawser.request_action("redirect", function(txn)
  local cut, start, scheme, host, port, status = routes.carried(txn)
  if not status then return redirect(txn, hawser.data(txn, "redirect")) end
  urls.redirect(txn, tonumber(status), changed_url(txn, cut, start, scheme, host, port))
end)

hawser.request_action("redirect_early", function(txn)
  redirect(txn, hawser.data(txn, "redirect:" .. txn:get_var("txn.path")))
end)
