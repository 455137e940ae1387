-- Answers a request that a pod took and never answered. See shared/haproxy/features/connections/dropped-requests.ts.
local hawser = require("hawser")

-- With this code an HTTP/2 server promises that it has not begun on the request, which the client may send again.
local REFUSED_STREAM = 7
-- This script and HAProxy's timer do not start at quite the same moment.
local SLACK_MS = 2

local function has_ended(channel) return not channel:may_recv() and not channel:is_full() end

-- HAProxy resumes the script whenever something happens to the response.
local function gets_response(txn)
  -- A new connection may be reset before this first runs. HAProxy would not resume it then, but close the client's.
  if txn.res:input() == 0 and (txn.f:bc_err() or 0) ~= 0 then return false end
  while txn.res:input() == 0 do
    if has_ended(txn.res) then return false end
    coroutine.yield()
  end
  return true
end

-- The status for a request that gets no response, or nil once it has one.
local function failure_of(txn)
  local sent_at = txn.f:date(0, "ms")
  if gets_response(txn) then return nil end
  -- Nothing but the clock tells a timeout from a closed connection.
  return txn.f:date(0, "ms") - sent_at + SLACK_MS >= txn.f:cur_server_timeout() and 504 or 502
end

local function answer(txn, status)
  -- In this kind of rule a reply alone leaves the request waiting, and its connection stuck. A bare `done` ends it.
  pcall(txn.done, txn)
  hawser.send_page(txn, status)
end

core.register_action("answer_dropped", { "tcp-res" }, function(txn)
  local status = failure_of(txn)
  if not status or has_ended(txn.req) or txn.f:bs_rst_code() == REFUSED_STREAM then return end
  -- HAProxy answers a timeout itself. But while a body flows, a request may outlast the timeout and then be dropped.
  if status == 504 and hawser.holds(txn:get_var("txn.is_sent_whole")) then return end
  answer(txn, status)
end)

-- Whatever this leaves to HAProxy would be sent again, also for a client that has left.
core.register_action("answer_last_attempt", { "tcp-res" }, function(txn)
  local status = failure_of(txn)
  if status then answer(txn, status) end
end)
