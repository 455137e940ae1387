-- What only a running worker knows: how many connections it may hold, when it may begin, and why it is stopping.
local hawser = require("hawser")

local WORKER_MAP = "maps/worker.map"
local FOR_PROBES = 16
local POLL_MS = 100
local LONGEST_CATCH_UP_MS = 2000
local facts = Map.new(WORKER_MAP, Map._str)

local function in_state_folder(name) return hawser.lookup("state-folder") .. "/" .. name end

local function connect(name)
  local socket = core.tcp()
  socket:settimeout(1)
  return socket:connect("unix@" .. in_state_folder(name)) and socket or nil
end

-- A worker that stops has closed its listeners, so whoever answers there is the next one.
core.register_action("find_successor", { "http-req" }, function(txn)
  local socket = connect("http.sock")
  if not socket then return end
  socket:close()
  txn:set_var("txn.handed_over", true)
end)

-- See catch-up.ts. The variable spares later requests this script.
core.register_action("await_pods", { "http-req", "tcp-req" }, function(txn)
  while not facts:lookup("caught_up") do core.msleep(2) end
  txn:set_var("proc.has_caught_up", true)
end)

-- For agent/haproxy/worker-cap.ts. HAProxy has no command that ends one worker, or its idle connections.
core.register_cli({ "exit-worker" }, "exit-worker : end this worker at once, if it is an old one", function()
  if core.get_info().Stopping == 1 then os.exit(0) end
end)

-- Whether an HTTP/1 client may be between two requests. For one frontend, as a reply beyond one buffer stalls on 3.0.
local function has_idle_clients(frontend)
  local socket = connect("admin.sock")
  local reply = socket and socket:send("show stat " .. frontend .. " 1 -1 typed\n") and socket:receive("*a") or ""
  if socket then socket:close() end
  local function read(field) return tonumber(reply:match("%." .. field .. "%.[^\n]*:(%d+)\n")) end
  local connections, streams = read("h1_open_connections"), read("h1_open_streams")
  return not (connections and streams) or connections > streams
end

local function touches(name, mode) return hawser.opens(in_state_folder(name), mode) end

-- The other half of deploy/chart/files/haproxy.sh. An old worker needs the new one for as long as it lives.
local function drain()
  core.set_map(WORKER_MAP, "draining", "1")
  local is_in_use = core.get_info().Stopping == 1 or has_idle_clients("http") or has_idle_clients("https")
  touches(is_in_use and "in-use" or "unused", "w")
end

if core.thread == 1 then
  -- Traffic must not depend on the agent.
  core.register_task(function()
    core.msleep(LONGEST_CATCH_UP_MS)
    core.set_map(WORKER_MAP, "caught_up", "1")
  end)
  core.register_task(function()
    -- Half, so that each client can have an inner hop. See shared/haproxy/features/process/connection-limit.ts.
    core.set_map(WORKER_MAP, "client_share", tostring((core.get_info().Maxconn - FOR_PROBES) // 2))
    while true do
      if touches("stopping", "r") then drain() end
      core.msleep(POLL_MS)
    end
  end)
end
