-- The addresses of names. HAProxy's own resolver tells a request one address and no TTL, so this asks over TCP.
local hawser = require("hawser")
local message = require("dns_message")

local dns = {}

local QUERY_TIMEOUT_S, DATAGRAM_TIMEOUT_MS = 1, 2500
-- How long requests wait for an answer: where there is an older one to go on with, and where there is none.
local SHORT_WAIT_MS, LONG_WAIT_MS = 250, 4000
-- How long it is believed that a name has no address or that DNS is away, and an answer whose TTL is unknown.
local BRIEFLY_MS = 1000
local SHORTEST_TTL_MS, LOST_TASK_MS = 100, 30000
local HEAD_START_MS, POLL_MS = 100, 2
local SAVED_NAMES = 1024

local now = hawser.now_ms

local function read(path)
  local file = io.open(path)
  local content = file and file:read("a")
  if file then file:close() end
  return content or ""
end

function dns.host_and_port(address, port)
  return (address:find(":", 1, true) and "[" .. address .. "]" or address) .. ":" .. port
end

local system_servers = {}
for address in ("\n" .. read("/etc/resolv.conf")):gmatch("\nnameserver%s+([%x:.]+)") do
  table.insert(system_servers, dns.host_and_port(address, 53))
end

-- A slot out of a fixed number, which bounds what is stored without any sweeping.
function dns.slot_of(text, slots)
  local hash = 0
  for position = 1, #text do hash = (hash * 31 + text:byte(position)) % 2147483647 end
  return hash % slots
end

-- The last answers are files in the state folder, which is in memory, so that they outlast a reload.
local function path_of(name)
  return hawser.lookup("dns").folder .. "/dns-answer." .. dns.slot_of(name, SAVED_NAMES)
end

local function save(name, addresses)
  local draft = path_of(name) .. "." .. core.thread
  local file = io.open(draft, "w")
  if not file then return end
  file:write(name, " ", table.concat(addresses, " "), "\n")
  if file:close() then os.rename(draft, path_of(name)) end
end

local function saved(name)
  local words = core.tokenize(read(path_of(name)), " \n", true)
  return table.remove(words, 1) == name and words or nil
end

local function ask(server, name, kind)
  local socket, query = core.tcp(), message.query(name, kind)
  socket:settimeout(QUERY_TIMEOUT_S)
  local length = socket:connect(server) and socket:send(string.pack(">s2", query)) and socket:receive(2)
  local reply = length and #length == 2 and socket:receive((string.unpack(">I2", length)))
  socket:close()
  if reply then return message.answer(reply, query, kind) end
end

local has_tcp_failed = false

local function over_tcp(name, server)
  local addresses, ttl, is_unknown = ask(server, name, message.A)
  if addresses and #addresses == 0 and not is_unknown then addresses, ttl = ask(server, name, message.AAAA) end
  has_tcp_failed = not addresses
  return addresses, ttl and math.max(ttl * 1000, SHORTEST_TTL_MS)
end

-- This way does not tell a name without addresses from a server that is away.
local function over_udp(name, socket)
  local client = core.httpclient()
  local headers = { ["x-name"] = { name } }
  local reply = client:get({ url = "http://dns/", dst = socket, headers = headers, timeout = DATAGRAM_TIMEOUT_MS })
  local addresses, seen = {}, {}
  for _, address in ipairs(core.tokenize(reply.status == 200 and reply.body or "", " ", true)) do
    if not seen[address] and address ~= "-" then addresses[#addresses + 1] = address end
    seen[address] = true
  end
  return #addresses > 0 and addresses or nil
end

-- Without addresses, the last answer stays.
local function settle(name, entry, addresses, lifetime)
  if addresses then
    table.sort(addresses)
    if not entry.addresses or table.concat(addresses, " ") ~= table.concat(entry.addresses, " ") then
      save(name, addresses)
    end
    entry.addresses = addresses
  end
  entry.expiry, entry.asked_at = now() + math.min(lifetime or BRIEFLY_MS, hawser.lookup("dns").cacheTime), nil
end

-- A script's connection takes three seconds to fail, so each way has only a head start on the next.
local function refresh(name, entry)
  local settings, pending, is_answered = hawser.lookup("dns"), 0, false
  local function try(way, server, head_start)
    if is_answered then return end
    pending = pending + 1
    core.register_task(function()
      local is_done, addresses, lifetime = pcall(way, name, server)
      -- An answer over TCP says more, so it counts even if it comes second.
      if is_done and addresses and (way == over_tcp or not is_answered) then
        is_answered = true
        settle(name, entry, addresses, lifetime)
      end
      pending = pending - 1
    end)
    local deadline = now() + head_start
    while not is_answered and pending > 0 and now() < deadline do core.msleep(POLL_MS) end
  end
  for _, server in ipairs(#settings.nameservers > 0 and settings.nameservers or system_servers) do
    try(over_tcp, server, has_tcp_failed and 0 or HEAD_START_MS)
  end
  try(over_udp, settings.socket, DATAGRAM_TIMEOUT_MS)
  if not is_answered then settle(name, entry) end
end

local entry_of = hawser.cached(4096, function(name) return { addresses = saved(name) } end)

local function patience_for(entry, is_optional)
  if entry.addresses and #entry.addresses > 0 then return SHORT_WAIT_MS end
  -- Whoever could do without an address the last time does not wait to hear that again.
  return is_optional and (entry.addresses or entry.expiry) and 0 or LONG_WAIT_MS
end

-- IPv4 addresses, or else IPv6 ones: the last answer if DNS is away, and nil if there has been none. It may yield.
function dns.addresses(name, is_optional)
  local entry = entry_of(name)
  if entry.expiry and entry.expiry > now() then return entry.addresses end
  if not entry.asked_at or now() - entry.asked_at > LOST_TASK_MS then
    entry.asked_at = now()
    core.register_task(refresh, name, entry)
  end
  local deadline = entry.asked_at + patience_for(entry, is_optional)
  while entry.asked_at and now() < deadline do core.msleep(POLL_MS) end
  return entry.addresses
end

return dns
