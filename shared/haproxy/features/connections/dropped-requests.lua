-- Answers a request that a pod took and never answered. See shared/haproxy/features/connections/dropped-requests.ts.
local attempts = require("attempts")
local hawser = require("hawser")

-- With this code an HTTP/2 server promises that it has not begun on the request, which the client may send again.
local REFUSED_STREAM = 7

core.register_action("answer_dropped", { "tcp-res" }, function(txn)
  local status = attempts.failure_of(txn)
  if not status or attempts.has_ended(txn.req) or txn.f:bs_rst_code() == REFUSED_STREAM then return end
  -- HAProxy answers a timeout itself. But while a body flows, a request may outlast the timeout and then be dropped.
  if status == 504 and hawser.holds(txn:get_var("txn.is_sent_whole")) then return end
  attempts.answer(txn, status)
end)

-- Whatever this leaves to HAProxy would be sent again, also for a client that has left.
core.register_action("answer_last_attempt", { "tcp-res" }, function(txn)
  local status = attempts.failure_of(txn)
  if status then attempts.answer(txn, status) end
end)
