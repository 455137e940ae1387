-- Copies requests to a second server, in tasks of their own so that the client does not wait.
local copies = require("copies")
local hawser = require("hawser")
local subrequest = require("subrequest")
local text = require("text")

local in_flight = {}

local function deliver(call, resource)
  local is_done, answer = pcall(call.arguments.body and subrequest.send_with_length or subrequest.ask, call)
  copies.drop(call)
  in_flight[resource] = in_flight[resource] > 1 and in_flight[resource] - 1 or nil
  if not is_done or not answer then subrequest.count("mirror", "unreachable", resource) end
end

local function copy(txn, mirror, resource)
  if mirror.withBody and txn:get_var("txn.has_whole_body") ~= "yes" then
    return txn:get_var("txn.large_buffer") == "none" and "overloaded" or "too_large"
  end
  if (in_flight[resource] or 0) >= mirror.maxInFlight then return "overloaded" end
  local headers = subrequest.client_headers(txn, mirror.destination)
  -- Behind a load balancer the target relies on these, so it gets hawser's word in place of the sender's.
  local sent, client = text.sent_headers(txn), txn.sf:src()
  headers["x-forwarded-for"] = sent["x-forwarded-for"] and { client }
  headers["x-real-ip"] = sent["x-real-ip"] and { client }
  headers["x-forwarded-proto"] = sent["x-forwarded-proto"] and { txn:get_var("txn.scheme") }
  -- A password that was checked here is kept from the backend, and so from its copy.
  if not txn.f:req_fhdr("authorization") then headers.authorization = nil end
  for _, name in ipairs(mirror.identityHeaders) do
    local value = txn.f:req_fhdr(name)
    headers[name] = value and { value } or nil
  end
  local body = mirror.withBody and txn.f:req_body() or ""
  local call = subrequest.prepare(txn, mirror.destination, {
    method = txn.sf:method(),
    path = subrequest.path(txn, mirror.path),
    host = mirror.host and text.header_value(txn, mirror.host),
    headers = headers,
    body = (body ~= "" or sent["content-length"]) and body or nil,
  })
  if not call then return "loop" end
  if not copies.add(call, #body, resource) then return "overloaded" end
  core.register_task(deliver, call, resource)
  in_flight[resource] = (in_flight[resource] or 0) + 1
end

core.register_action("mirror", { "http-req" }, function(txn)
  local resource = txn:get_var("txn.resource_id")
  local obstacle = copy(txn, hawser.data(txn, "mirror"), resource)
  if obstacle then subrequest.count("mirror", obstacle, resource) end
end)
