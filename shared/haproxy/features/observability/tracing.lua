-- W3C trace context. A trusted context passes unchanged: hawser exports no span that could stand as the parent.
local hawser = require("hawser")
local text = require("text")

local function random_hex(txn)
  return (txn.sf:uuid():gsub("-", ""))
end

core.register_action("trace", { "http-req" }, function(txn)
  local tracing = hawser.data(txn, "tracing")
  if not tracing then return end
  local sent = tracing.trustsClient and txn.sf:req_fhdr("traceparent") or ""
  local trace, span = sent:match("^%x%x%-([0-9a-f]+)%-([0-9a-f]+)%-%x%x$")
  if not trace or #trace ~= 32 or #span ~= 16 or not trace:find("[^0]") or not span:find("[^0]") then
    trace, span = random_hex(txn), random_hex(txn):sub(-16)
    local is_sampled = tonumber(trace:sub(-8), 16) < tracing.sampledShare * 2 ^ 32
    txn.http:req_set_header("traceparent", "00-" .. trace .. "-" .. span .. (is_sampled and "-01" or "-00"))
    txn.http:req_del_header("tracestate")
  end
  txn:set_var("txn.trace_id", trace)
  txn:set_var("txn.span_id", span)
  if tracing.spanName then txn:set_var("txn.span_name", text.header_value(txn, tracing.spanName)) end
end)
