local hawser = require("hawser")
local urls = require("urls")

hawser.request_action("rewrite_path", function(txn)
  local rewrite = hawser.data(txn, "rewrite")
  if not rewrite or hawser.state(txn).is_rewriting_over then return end
  local _, location = urls.rewrite(txn, rewrite)
  if location then urls.redirect(txn, rewrite.redirect, location) end
end)
