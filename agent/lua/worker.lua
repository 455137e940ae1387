-- What only a running worker can know: how many connections it may hold, and why it is about to stop.
local hawser = require("hawser")

local WORKER_MAP = "maps/worker.map"
local FOR_PROBES = 16
local POLL_MS = 100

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

-- Whether an HTTP/1 client is between two requests.
local function has_idle_clients()
  local socket = connect("admin.sock")
  local reply = socket and socket:send("show stat -1 1 -1 typed\n") and socket:receive("*a") or ""
  if socket then socket:close() end
  local idle = 0
  for _, name in ipairs({ "http", "https" }) do
    local id = reply:match("F%.(%d+)%.[%d.]+pxname[^\n]*:" .. name .. "\n")
    local function read(field) return id and reply:match("F%." .. id .. "%.[%d.]+" .. field .. "[^\n]*:(%d+)\n") or 0 end
    idle = idle + read("h1_open_connections") - read("h1_open_streams")
  end
  return idle > 0
end

local function touches(name, mode)
  local file = io.open(in_state_folder(name), mode)
  return file and file:close()
end

-- The other half of deploy/chart/files/haproxy.sh. An old worker needs the new one for as long as it lives.
local function drain()
  core.set_map(WORKER_MAP, "draining", "1")
  if core.get_info().Stopping == 1 or has_idle_clients() then touches("in-use", "w") end
end

if core.thread == 1 then
  core.register_task(function()
    -- Half, so that each client can have an inner hop. See shared/haproxy/features/base/connection-limit.ts.
    core.set_map(WORKER_MAP, "client_share", tostring((core.get_info().Maxconn - FOR_PROBES) // 2))
    while true do
      if touches("stopping", "r") then drain() end
      core.msleep(POLL_MS)
    end
  end)
end
