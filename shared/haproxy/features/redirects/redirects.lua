local hawser = require("hawser")
local text = require("text")
local urls = require("urls")

local function redirect(txn, wanted)
  if not wanted then return end
  if not wanted.otherName then
    return urls.redirect(txn, wanted.status, urls.location(txn, wanted.location), wanted.style)
  end
  local uri, port = text.read(txn, "requestUri"), text.read(txn, "hostHeader"):match(":%d+$") or ""
  if not wanted.keepTrailingSlash then uri = uri:gsub("/$", "") end
  urls.redirect(txn, wanted.status, txn:get_var("txn.scheme") .. "://" .. wanted.otherName .. port .. uri)
end

hawser.request_action("redirect", function(txn) redirect(txn, hawser.data(txn, "redirect")) end)

hawser.request_action("redirect_early", function(txn)
  redirect(txn, hawser.data(txn, "redirect:" .. txn:get_var("txn.path")))
end)
