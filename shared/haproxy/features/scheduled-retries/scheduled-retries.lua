-- Decides whether HAProxy sends a request again. See shared/haproxy/features/scheduled-retries/render.ts.
local attempts = require("attempts")
local hawser = require("hawser")

local RETRIED, NOT_RETRIED = 425, 400
local LONGEST_MS = 24 * 24 * 3600 * 1000
local NO_RETRIES = { count = 0, statuses = {}, backoff = 0 }

-- Until `restore_status`, which an answer reaches only if HAProxy does not retry it.
local function disguise(txn, status, as)
  txn:set_var("txn.true_status", status)
  txn.http:res_set_status(as)
end

-- HAProxy lets a rule wait only while more of the response can arrive.
local function pause(txn, backoff)
  if backoff > 0 and txn.res:may_recv() and not txn.res:is_full() then core.msleep(backoff) end
end

core.register_action("judge_attempt", { "tcp-res" }, function(txn)
  local retries = hawser.lookup(txn:get_var("txn.backend_name") .. "|retries") or NO_RETRIES
  local state = hawser.state(txn)
  state.deadline = state.deadline or txn.f:date(0, "ms") + math.min(retries.deadline or LONGEST_MS, LONGEST_MS)
  -- The variable is set for the requests that HAProxy does not send again.
  local has_retries = txn.f:txn_conn_retries() < retries.count and txn:get_var("txn.is_sent_whole") == nil
  txn:unset_var("txn.true_status")
  local failure = attempts.failure_of(txn, state.deadline)
  local status = not failure and txn.f:status()
  local has_failed = not status or hawser.contains(retries.statuses, status)

  local left = state.deadline - txn.f:date(0, "ms")
  if has_failed and has_retries and retries.backoff < left then
    if status then disguise(txn, status, RETRIED) end
    return pause(txn, retries.backoff)
  end
  if failure and left <= 0 then return attempts.answer(txn, 504) end
  if not status then return attempts.answer(txn, failure or 502) end
  if status == RETRIED then disguise(txn, status, NOT_RETRIED) end
end)

core.register_action("restore_status", { "http-res" }, function(txn)
  txn.http:res_set_status(txn:get_var("txn.true_status"))
end)
