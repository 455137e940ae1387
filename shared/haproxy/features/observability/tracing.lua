-- W3C trace context, and a span for each sampled request. agent/spans exports those.
local hawser = require("hawser")
local reports = require("reports")
local text = require("text")

-- For each thread, while the agent has not taken the last ones.
local MOST_WAITING = 4096
local LONGEST_VALUE = 1024
local SAMPLED = 1

local function random_hex(txn)
  return (txn.sf:uuid():gsub("-", ""))
end

local function now_us()
  local now = core.now()
  return now.sec * 1000000 + now.usec
end

-- The trace, the span and the flags of a valid traceparent.
local function parent_of(txn)
  local sent = txn.sf:req_fhdr("traceparent")
  local version, trace, span, flags, rest = sent:match("^(%x%x)%-([0-9a-f]+)%-([0-9a-f]+)%-(%x%x)(.?)")
  if not trace or version == "ff" or #trace ~= 32 or #span ~= 16 then return end
  -- A later version may have further fields.
  if rest ~= "" and (rest ~= "-" or version == "00") then return end
  if trace:find("[^0]") and span:find("[^0]") then return trace, span, tonumber(flags, 16) end
end

-- As a URL's query.
local function encode(fields)
  local pieces = {}
  for name, value in pairs(fields) do
    pieces[#pieces + 1] = name .. "=" .. hawser.escape(tostring(value):sub(1, LONGEST_VALUE), "[^!-$'-*,-~]")
  end
  return table.concat(pieces, "&")
end

-- The names with a dot are attributes. The query is left out, as it can hold secrets.
local function begin_span(txn, tracing, parent)
  txn:set_var("txn.span", encode({
    trace = txn:get_var("txn.trace_id"),
    span = txn:get_var("txn.span_id"),
    parent = parent,
    state = parent and text.read(txn, "header", "tracestate"),
    name = txn:get_var("txn.span_name"),
    start = math.min(txn.f:request_date("us") or math.maxinteger, now_us()),
    resource = txn:get_var("txn.resource_id"),
    ["http.request.method"] = txn.sf:method(),
    ["http.route"] = tracing.path,
    ["url.scheme"] = txn:get_var("txn.scheme"),
    ["url.path"] = (txn:get_var("txn.request_uri") or txn:get_var("txn.path")):match("^[^?]*"),
    ["server.address"] = txn:get_var("txn.host"),
    ["client.address"] = txn.sf:src(),
    ["network.protocol.version"] = txn.sf:req_ver():gsub("^([23])%.0$", "%1"),
    ["user_agent.original"] = txn.f:req_fhdr("user-agent"),
    ["hawser.request_id"] = txn:get_var("txn.request_id"),
  }))
end

core.register_action("trace", { "http-req" }, function(txn)
  local tracing = hawser.data(txn, "tracing") or hawser.lookup("no-route|tracing")
  if not tracing then return end
  local trace, parent, flags
  if tracing.trustsClient then trace, parent, flags = parent_of(txn) end
  if not trace then
    trace, flags = random_hex(txn), 0
    txn.http:req_del_header("tracestate")
    txn:set_var("txn.begins_trace", true)
  end
  if not (parent and tracing.followsParent) then
    local is_drawn = tonumber(trace:sub(-8), 16) < tracing.sampledShare * 2 ^ 32
    flags = flags & ~SAMPLED | (is_drawn and SAMPLED or 0)
  end
  -- Only a span that is exported may take the place of the client's as the pod's parent.
  local is_exported = flags & SAMPLED ~= 0 and hawser.lookup("exports-spans")
  local span = not is_exported and parent or random_hex(txn):sub(-16)
  local context = string.format("00-%s-%s-%02x", trace, span, flags)
  txn.http:req_set_header("traceparent", context)
  txn:set_var("txn.traceparent", context)
  txn:set_var("txn.trace_id", trace)
  txn:set_var("txn.span_id", span)
  if tracing.spanName then txn:set_var("txn.span_name", text.header_value(txn, tracing.spanName)) end
  if is_exported then begin_span(txn, tracing, parent) end
end)

local waiting = { dropped = 0 }

core.register_converters("end_span", function(span)
  if #waiting < MOST_WAITING then
    waiting[#waiting + 1] = now_us() .. " " .. span .. "\n"
  else
    waiting.dropped = waiting.dropped + 1
  end
end)

local function take()
  if #waiting == 0 then return end
  local taken = waiting
  waiting = { dropped = 0 }
  return taken
end

local function print_spans(taken) return taken.dropped .. "\n" .. table.concat(taken) end

reports.register({ kind = "spans", take = take, print = print_spans })
