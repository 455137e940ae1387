local hawser = require("hawser")
local path_replacement = require("path_replacement")
local routes = require("routes")
local urls = require("urls")

hawser.request_action("rewrite_path", function(txn)
  local rewrite = hawser.data(txn, "rewrite")
  if not rewrite or hawser.state(txn).is_rewriting_over then return end
  for _, substitution in ipairs(rewrite.substitutions or {}) do urls.substitute(txn, substitution) end
  if rewrite.substitutions then return end
  local _, location = urls.rewrite(txn, rewrite)
  if location then urls.redirect(txn, rewrite.redirect, location) end
end)

-- For a path that is not in its normal form. A rule replaces any other.
hawser.request_action("replace_path", function(txn)
  local cut, start = routes.carried(txn)
  local path = cut and path_replacement.replaced(txn, tonumber(cut), start)
  if path then urls.set_path(txn, path) end
end)
