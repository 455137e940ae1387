-- Has `hawser waf` inspect a request, through the frontend in shared/haproxy/features/waf/render.ts.
local hawser = require("hawser")
local subrequest = require("subrequest")
local text = require("text")

-- The order of `FIELDS` in agent/waf/message.ts. The rules themselves come last, and only when asked for.
local function message_of(txn, waf, body, is_partial, timeout)
  local fetch = txn.sf
  local fields = {
    waf.rulesId, txn:get_var("txn.resource_id"), text.header_value(txn, waf.transactionId), timeout,
    fetch:src(), fetch:src_port(), fetch:dst(), fetch:dst_port(),
    fetch:method(), txn:get_var("txn.request_uri"), fetch:req_ver(), txn:get_var("txn.sent_headers"),
    #body,
  }
  local head = string.pack((">s4"):rep(12) .. ">I4", table.unpack(fields, 1, 13))
  return { head, body, string.pack(">s4", is_partial and "partial" or "") }
end

-- A message is a list of texts that are never joined, since that would copy a large body.
local function slice(message, first, last)
  local pieces = {}
  for position, piece in ipairs(message) do
    pieces[position] = piece:sub(math.max(first, 1), math.max(last, 0))
    first, last = first - #piece, last - #piece
  end
  return table.concat(pieces)
end

-- A message goes in parts that each fit in a frame. The WAF answers "more" until it has the last.
local function ask(txn, waf, message, timeout)
  local size = 0
  for _, piece in ipairs(message) do size = size + #piece end
  local count = (size - 1) // waf.partSize + 1
  local id, verdict = count > 1 and txn.f:uuid() or "-", "more"
  for part = 1, count do
    if verdict ~= "more" then return "failed" end
    local is_long = part == count and timeout > waf.timeout or nil
    local answer = subrequest.ask({
      verb = "post",
      arguments = {
        url = "http://inspect/",
        dst = waf.socket,
        timeout = (is_long and timeout or waf.timeout) + 1000,
        headers = { ["x-message"] = { id }, ["x-part"] = { part .. "/" .. count }, ["x-long"] = is_long and { "1" } },
        body = slice(message, (part - 1) * waf.partSize + 1, part * waf.partSize),
      },
    })
    verdict = answer and answer.headers["x-verdict"][1] or "failed"
  end
  return verdict
end

local function verdict_of(txn, waf)
  local resource = txn:get_var("txn.resource_id")
  local is_partial = waf.readsBody and txn:get_var("txn.has_whole_body") ~= "yes"
  local lacks_buffer = is_partial and txn:get_var("txn.large_buffer") == "none"
  if is_partial then subrequest.count("waf", lacks_buffer and "overloaded" or "too_large", resource) end
  -- Even where a start is enough, a crowd must not be able to make it shorter.
  if lacks_buffer and waf.blocks then return "failed" end
  if is_partial and waf.rejectsOversized then return "oversized" end

  local body = waf.readsBody and txn.f:req_body() or ""
  if waf.readsBody and #body ~= txn.f:req_body_len() then return "failed" end
  local timeout = waf.timeout * (1 + #body // waf.bytesPerTimeout)
  local message = message_of(txn, waf, body, is_partial, timeout)
  local verdict = ask(txn, waf, message, timeout)
  if verdict == "unknown-rules" then
    message[#message + 1] = string.pack(">s4", hawser.data(txn, "waf_rules"))
    verdict = ask(txn, waf, message, timeout)
  end
  local status, location = verdict:match("^(%d%d%d) ?(.*)")
  if status == "403" then return "forbidden" end
  if status and waf.blocks then
    txn:set_var("txn.denied_by", "waf")
    if tonumber(status) >= 400 then hawser.send_page(txn, tonumber(status)) end
    hawser.respond(txn, tonumber(status), { location = location ~= "" and location or nil })
  end
  if verdict ~= "pass" then subrequest.count("waf", "unreachable", resource) end
  return verdict
end

core.register_action("inspect", { "http-req" }, hawser.waiting(function(txn)
  txn:set_var("txn.waf_verdict", verdict_of(txn, hawser.data(txn, "waf")))
end))
