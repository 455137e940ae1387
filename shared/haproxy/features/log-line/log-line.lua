-- Works out the few values of a log line that no sample fetch gives. See shared/haproxy/features/log-line/render.ts.
local hawser = require("hawser")
local text = require("text")

local function keep(txn, list)
  for variable, wanted in pairs(hawser.lookup("logged|" .. list) or {}) do
    -- A request that was refused early lacks what some values are made of.
    local is_read, value = pcall(text.read, txn, wanted.kind, wanted.name)
    if is_read then txn:set_var(variable, value) end
  end
end

core.register_action("keep_certificate_for_log", { "http-req" }, function(txn) keep(txn, "certificate") end)
core.register_action("keep_for_log", { "http-after-res" }, function(txn) keep(txn, "response") end)

function hawser.log_reply(txn, status)
  hawser.state(txn).status = status
  keep(txn, "response")
end
