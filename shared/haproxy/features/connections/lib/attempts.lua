-- For the scripts of `tcp-response` rules, which run once for each attempt that has reached a pod.
local hawser = require("hawser")

local attempts = {}

-- This script and HAProxy's timer do not start at quite the same moment.
local SLACK_MS, GRACE_MS = 2, 50

function attempts.has_ended(channel) return not channel:may_recv() and not channel:is_full() end

-- A sleep cannot be cut short. One that is begun in a coroutine of its own only sets the stream's timer.
local function wake_within(milliseconds) coroutine.resume(coroutine.create(core.msleep), milliseconds) end

-- HAProxy resumes the script whenever something happens to the response.
local function gets_response(txn, until_ms)
  -- A new connection may be reset before this first runs. HAProxy would not resume it then, but close the client's.
  if txn.res:input() == 0 and (txn.f:bc_err() or 0) ~= 0 then return false end
  while txn.res:input() == 0 do
    if attempts.has_ended(txn.res) then return false end
    local left = until_ms and until_ms - txn.f:date(0, "ms")
    if left and left <= 0 then return false end
    if left then wake_within(left) end
    coroutine.yield()
  end
  return true
end

-- HAProxy 3.0 tells a script nothing of an answer that is no HTTP, and stops its own timer.
-- While a body still flows, the attempt has no fixed end.
local function end_of_attempt(txn, sent_at, deadline)
  local is_whole = txn:get_var("txn.is_sent_whole")
  if is_whole ~= nil and not hawser.holds(is_whole) then return deadline end
  return math.min(deadline or math.huge, sent_at + txn.f:cur_server_timeout() + GRACE_MS)
end

-- The status for a request that gets no response, or nil once it has one. It waits no later than `deadline`.
function attempts.failure_of(txn, deadline)
  local sent_at = txn.f:date(0, "ms")
  if gets_response(txn, end_of_attempt(txn, sent_at, deadline)) then return nil end
  -- Nothing but the clock tells a timeout from a closed connection.
  return txn.f:date(0, "ms") - sent_at + SLACK_MS >= txn.f:cur_server_timeout() and 504 or 502
end

function attempts.answer(txn, status)
  -- In this kind of rule a reply alone leaves the request waiting, and its connection stuck. A bare `done` ends it.
  pcall(txn.done, txn)
  hawser.send_page(txn, status)
end

return attempts
