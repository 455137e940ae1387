-- Shares out HAProxy's large buffers. See shared/haproxy/features/large-bodies/render.ts.
local hawser = require("hawser")

local POLL_MS = 20

-- A script that sleeps, as the check of a password does, leaves an expired timer behind.
-- The next `wait-for-body` would take it for its own, and answer 408.
local function clear_timer() core.yield() end

core.register_action("clear_timer", { "http-req" }, clear_timer)

-- An owner gets one more while it has fewer than are free, so that a crowd at one door leaves half to the others.
local function has_room(txn, places, everyone, owner)
  local function held(key) return txn.c:table_conn_cur(key, places) or 0 end
  return held(owner) < hawser.lookup("large-bodies").maxHeld - held(everyone)
end

local function claim(txn, places, everyone, variable, patience)
  txn:set_var("txn.large_buffer", "none")
  local owner, deadline = txn:get_var(variable), hawser.now_ms() + tonumber(patience)
  while not has_room(txn, places, everyone, owner) do
    if hawser.now_ms() >= deadline then return end
    core.msleep(POLL_MS)
    clear_timer()
  end
  txn:set_var("txn.large_buffer", "taken")
end

core.register_action("claim_large_buffer", { "http-req", "http-res" }, claim, 4)
