-- Shares out HAProxy's large buffers. See shared/haproxy/features/large-bodies/render.ts.
local hawser = require("hawser")

local POLL_MS = 20

-- A script that sleeps, as the check of a password does, leaves an expired timer behind.
-- The next `wait-for-body` would take it for its own, and answer 408.
local function clear_timer() core.yield() end

core.register_action("clear_timer", { "http-req" }, clear_timer)

-- No namespace has this name.
local EVERYONE = "*"

local function claim(txn, places, sent, variable, patience)
  local owner, queues = txn:get_var(variable), patience ~= "never"
  local namespace, deadline = owner:match("^[^/_]*") .. "/", hawser.now_ms() + (tonumber(patience) or 0)
  local function held(key) return (txn.c:table_conn_cur(key, places) or 0) - (txn.c:table_conn_cur(key, sent) or 0) end
  -- A crowd at one door leaves half to the others, and one at all the doors of a namespace leaves a fifth.
  local function has_room()
    local most = hawser.lookup("large-bodies").maxHeld
    local free = (queues and most or most / 2) - held(EVERYONE)
    return held(owner) < free and held(owner) + held(namespace) < 4 * free
  end
  txn:set_var("txn.large_buffer", "none")
  while not has_room() do
    if hawser.now_ms() >= deadline then return end
    core.msleep(POLL_MS)
    clear_timer()
  end
  txn:set_var("txn.large_everyone", EVERYONE)
  txn:set_var("txn.large_namespace", namespace)
  txn:set_var("txn.large_owner", owner)
  txn:set_var("txn.large_buffer", "taken")
end

core.register_action("claim_large_buffer", { "http-req", "http-res" }, claim, 4)

-- A pod may answer before it has read the body, which then still fills the buffer.
core.register_action("leave_large_buffer", { "http-res" }, function(txn)
  if txn.req:input() + txn.req:output() == 0 then txn:set_var("txn.large_buffer", "sent") end
end)
