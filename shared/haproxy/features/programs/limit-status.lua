local hawser = require("hawser")
local pages = require("program_pages")

-- For a status that shared/haproxy/features/client-limits.ts has no rule for.
core.register_action("refuse_over_limit", { "http-req" }, function(txn)
  local status = tonumber(txn:get_var("req.limit_status"))
  pages.serve(txn, status)
  hawser.refuse(txn, status, "Too many requests")
end)
