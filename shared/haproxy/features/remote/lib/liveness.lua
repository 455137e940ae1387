-- Which addresses of a name take connections. Only one that has failed a request is tried out, until it answers again.
local dns = require("dns")
local hawser = require("hawser")

local liveness = {}

local FILE, SLOTS = "maps/dead-addresses.map", 4096
local TIMEOUT_S, INTERVAL_MS, POLL_MS = 1, 2000, 1

local dead = Map.new(FILE, Map._str)

local record_of = hawser.cached(4096, function(server)
  return { slot = tostring(dns.slot_of(server, SLOTS)), due = 0 }
end)

local function probe(server, record)
  local socket = core.tcp()
  socket:settimeout(TIMEOUT_S)
  local is_alive = socket:connect(server) ~= nil
  socket:close()
  record.is_running, record.alive_at = false, is_alive and hawser.now_ms() or nil
  core.set_map(FILE, record.slot, is_alive and "-" or server)
end

-- A script's connection is tried four times before it fails, which would take too long to hear of.
local function give_up_on(server, record, started)
  core.msleep(TIMEOUT_S * 1000)
  if (record.alive_at or 0) < started then core.set_map(FILE, record.slot, server) end
end

local function start_probe(server)
  local record = record_of(server)
  if not record.is_running then
    core.register_task(probe, server, record)
    core.register_task(give_up_on, server, record, hawser.now_ms())
  end
  record.is_running, record.due = true, hawser.now_ms() + INTERVAL_MS
  return record
end

-- For an address that has just failed. It counts as dead at once, so that the next request does not wait for it too.
function liveness.suspect(address, port)
  local server = dns.host_and_port(address, port)
  core.set_map(FILE, record_of(server).slot, server)
  start_probe(server)
end

-- The first of the addresses to take a connection. All are tried at once, since a failure takes seconds. It yields.
function liveness.first_alive(addresses, port)
  local started, records = hawser.now_ms(), {}
  for position, address in ipairs(addresses) do records[position] = start_probe(dns.host_and_port(address, port)) end
  while #records > 0 and hawser.now_ms() < started + TIMEOUT_S * 1000 do
    core.msleep(POLL_MS)
    for position, record in ipairs(records) do
      if record.alive_at and record.alive_at >= started then return addresses[position] end
    end
  end
end

function liveness.was_just_alive(address, port)
  return (record_of(dns.host_and_port(address, port)).alive_at or 0) > hawser.now_ms() - TIMEOUT_S * 1000
end

function liveness.is_dead(address, port)
  local server = dns.host_and_port(address, port)
  if dead:lookup(record_of(server).slot) ~= server then return false end
  if record_of(server).due <= hawser.now_ms() then start_probe(server) end
  return true
end

return liveness
