-- Has `hawser waf` inspect a request, through the frontend in shared/haproxy/features/waf/render.ts.
local hawser = require("hawser")
local subrequest = require("subrequest")
local text = require("text")

-- The order of `FIELDS` in agent/waf/message.ts. The rules themselves come last, and only when asked for.
local function message_of(txn, waf, body, is_partial)
  local fetch = txn.sf
  local fields = {
    waf.rulesId, txn:get_var("txn.resource_id"), text.header_value(txn, waf.transactionId), waf.timeout,
    fetch:src(), fetch:src_port(), fetch:dst(), fetch:dst_port(),
    fetch:method(), txn:get_var("txn.request_uri"), fetch:req_ver(), txn:get_var("txn.sent_headers"),
    body, is_partial and "partial" or "",
  }
  return string.pack((">s4"):rep(14), table.unpack(fields, 1, 14))
end

-- A message goes in parts that each fit in a frame. The WAF answers "more" until it has the last.
local function ask(txn, waf, message)
  local count = (#message - 1) // waf.partSize + 1
  local id, verdict = count > 1 and txn.f:uuid() or "-", "more"
  for part = 1, count do
    if verdict ~= "more" then return "failed" end
    local answer = subrequest.ask({
      verb = "post",
      arguments = {
        url = "http://inspect/",
        dst = waf.socket,
        timeout = waf.timeout + 1000,
        headers = { ["x-message"] = { id }, ["x-part"] = { part .. "/" .. count } },
        body = message:sub((part - 1) * waf.partSize + 1, part * waf.partSize),
      },
    })
    verdict = answer and answer.headers["x-verdict"][1] or "failed"
  end
  return verdict
end

local function verdict_of(txn, waf)
  local resource = txn:get_var("txn.resource_id")
  local is_partial = waf.readsBody and txn:get_var("txn.has_whole_body") ~= "yes"
  if is_partial then subrequest.count("waf", "too_large", resource) end
  if is_partial and waf.rejectsOversized then return "oversized" end

  local message = message_of(txn, waf, waf.readsBody and txn.f:req_body() or "", is_partial)
  local verdict = ask(txn, waf, message)
  if verdict == "unknown-rules" then
    verdict = ask(txn, waf, message .. string.pack(">s4", hawser.data(txn, "waf_rules")))
  end
  local status, location = verdict:match("^(%d%d%d) ?(.*)")
  if status == "403" then return "forbidden" end
  if status and waf.blocks then
    txn:set_var("txn.denied_by", "waf")
    hawser.respond(txn, tonumber(status), { location = location ~= "" and location or nil })
  end
  if verdict ~= "pass" then subrequest.count("waf", "unreachable", resource) end
  return verdict
end

core.register_action("inspect", { "http-req" }, function(txn)
  txn:set_var("txn.waf_verdict", verdict_of(txn, hawser.data(txn, "waf")))
end)
