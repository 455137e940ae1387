-- Copies requests to a second server, in tasks of their own so that the client does not wait.
local copies = require("copies")
local hawser = require("hawser")
local http_text = require("http_text")
local routes = require("routes")
local subrequest = require("subrequest")
local text = require("text")

-- How long a gRPC call waits for its end. Nothing tells a stream from a single message that is on its way.
local CALL_WAIT_MS, PAUSE_MS = 20, 2

local in_flight = {}

local function deliver(call, resource)
  local is_done, answer = pcall(call.arguments.body and subrequest.send_with_length or subrequest.ask, call)
  copies.drop(call)
  in_flight[resource] = in_flight[resource] > 1 and in_flight[resource] - 1 or nil
  if not is_done or not answer then subrequest.count("mirror", "unreachable", resource) end
end

local function is_whole(txn) return hawser.holds(txn.f:internal_htx_has_eom()) end

local function as_sent(txn, mirror)
  local headers = subrequest.client_headers(txn, mirror.destination)
  -- Behind a load balancer the target relies on these, so it gets hawser's word in place of the sender's.
  local sent, client = http_text.sent_headers(txn), txn.sf:src()
  headers["x-forwarded-for"] = sent["x-forwarded-for"] and { client }
  headers["x-real-ip"] = sent["x-real-ip"] and { client }
  headers["x-forwarded-proto"] = sent["x-forwarded-proto"] and { txn:get_var("txn.scheme") }
  -- A password that was checked here is kept from the backend, and so from its copy.
  if not txn.f:req_fhdr("authorization") then headers.authorization = nil end
  for _, name in ipairs(mirror.identityHeaders) do
    local value = txn.f:req_fhdr(name)
    headers[name] = value and { value } or nil
  end
  return headers, subrequest.path(txn, mirror.path), mirror.host and text.header_value(txn, mirror.host)
end

local function is_call(txn) return txn.sf:req_fhdr("content-type"):lower():find("^application/grpc") end

local function as_forwarded(txn)
  local headers = {}
  for name, values in pairs(txn.http:req_get_headers()) do headers[name] = table.move(values, 0, #values, 1, {}) end
  subrequest.without_hop_headers(headers)
  if is_call(txn) then headers.te = { "trailers" } end
  -- The route's own header changes must not keep a loop going.
  headers["x-hawser-hops"] = http_text.sent_headers(txn)["x-hawser-hops"]
  return headers, txn.sf:pathq(), txn.sf:req_fhdr("host")
end

-- `view` gives the copy's headers, path and host. Returns what has kept it from being sent.
local function copy(txn, mirror, view, resource)
  if mirror.withBody and not is_whole(txn) then
    return txn:get_var("txn.large_buffer") == "none" and "overloaded" or "too_large"
  end
  if (in_flight[resource] or 0) >= mirror.maxInFlight then return "overloaded" end
  local headers, path, host = view(txn, mirror)
  local body = mirror.withBody and txn.f:req_body() or ""
  local call = subrequest.prepare(txn, mirror.destination, {
    method = txn.sf:method(),
    path = path,
    host = host,
    headers = headers,
    body = (body ~= "" or http_text.sent_headers(txn)["content-length"]) and body or nil,
  })
  if not call then return "loop" end
  if not copies.add(call, #body, resource) then return "overloaded" end
  core.register_task(deliver, call, resource)
  in_flight[resource] = (in_flight[resource] or 0) + 1
end

local function send_copy(txn, mirror, view)
  local resource = txn:get_var("txn.resource_id")
  local obstacle = copy(txn, mirror, view, resource)
  if obstacle then subrequest.count("mirror", obstacle, resource) end
end

core.register_action("mirror", { "http-req" }, function(txn) send_copy(txn, hawser.data(txn, "mirror"), as_sent) end)

core.register_action("mirror_to_services", { "http-req" }, function(txn)
  local waited = 0
  for _, mirror in ipairs(hawser.data(txn, "service-mirrors") or {}) do
    if routes.is_drawn(txn, mirror.chance) then
      while waited < CALL_WAIT_MS and not is_whole(txn) and is_call(txn) do
        core.msleep(PAUSE_MS)
        waited = waited + PAUSE_MS
      end
      send_copy(txn, mirror, as_forwarded)
    end
  end
end)
