-- Lets bytes through to a pod once its certificate has passed. alt-names.ts describes the way.
local alt_names = require("alt_names")
local hawser = require("hawser")

local TRUSTED_FOR_MS, PROOF_TIMEOUT_S = 60000, 6

local Hold = { id = "hold_for_pod" }
Hold.__index = Hold

function Hold:new() return setmetatable({}, Hold) end

function Hold:start_analyze(txn, channel)
  if channel:is_resp() then return end
  filter.register_data_filter(self, channel)
  txn:set_var("txn.is_held", true)
end

function Hold:tcp_payload(txn, channel)
  if not txn:get_var("txn.is_checked") then return 0 end
  filter.unregister_data_filter(self, channel)
end

-- After an error, HAProxy would forward what is still held.
function Hold:end_analyze(txn, channel)
  if not channel:is_resp() and not txn:get_var("txn.is_checked") then return filter.ERROR end
end

core.register_filter("hold_for_pod", Hold, function(class) return class end)

local function send_to(txn, address, port, backend)
  txn:set_var("txn.target", address)
  txn:set_var("txn.target_port", tonumber(port))
  txn:set_var("txn.backend_name", backend)
end

core.register_action("choose_pod", { "tcp-req" }, function(txn, socket)
  local address, port, backends, id = txn.f:ssl_fc_sni():match("^(.+)/(%d+)/(.+)/(.+)$")
  local wanted = assert(hawser.lookup("alt-names|" .. id), "the names of a pod are gone")
  hawser.state(txn).pod = { address = address, port = port, backends = backends, wanted = wanted, socket = socket }
  send_to(txn, address, port, backends .. ":held")
end, 1)

core.register_action("choose_proof", { "tcp-req" }, function(txn)
  local line = txn.req:line()
  txn.req:remove(0, #line)
  send_to(txn, line:match("^(%S+) (%d+) (%S+)\n$"))
end)

-- The fingerprint of the certificate that the pod shows to a verifying backend, if that accepts it. It yields.
local function verified_by(pod, way)
  local socket = core.tcp()
  socket:settimeout(PROOF_TIMEOUT_S)
  local line = ("%s %s %s:%s\n"):format(pod.address, pod.port, pod.backends, way)
  local fingerprint = socket:connect(pod.socket) and socket:send(line) and socket:receive("*l")
  socket:close()
  return fingerprint
end

local record_of = hawser.cached(4096, function() return { expires = 0 } end)

local function is_trusted(pod, fingerprint, names)
  local record = record_of(pod.backends .. fingerprint)
  if record.expires > hawser.now_ms() then return true end
  -- With the SNI, HAProxy accepts only a certificate for that name.
  local is_verified = alt_names.has_hostname(names, pod.wanted.sni) and verified_by(pod, "named") == fingerprint
    or verified_by(pod, "unnamed") == fingerprint
  if is_verified then record.expires = hawser.now_ms() + TRUSTED_FOR_MS end
  return is_verified
end

core.register_action("check_pod", { "tcp-res" }, function(txn)
  local certificate, pod = txn.f:ssl_s_der(), hawser.state(txn).pod
  if not certificate then return end
  local fingerprint = txn.sc:hex(txn.c:digest(certificate, "sha256"))
  if pod then
    local names = alt_names.of(certificate)
    if not (alt_names.has_any(names, pod.wanted) and is_trusted(pod, fingerprint, names)) then return end
  elseif txn.res:prepend(fingerprint .. "\n") <= 0 then
    return
  end
  txn:set_var("txn.is_checked", true)
  -- This wakes the filter, which no new bytes may come to do.
  core.yield()
end)
