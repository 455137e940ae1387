local hawser = require("hawser")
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

hawser.request_action("redirect", function(txn) redirect(txn, hawser.data(txn, "redirect")) end)

hawser.request_action("redirect_early", function(txn)
  redirect(txn, hawser.data(txn, "redirect:" .. txn:get_var("txn.path")))
end)
