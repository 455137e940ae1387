-- The filter of the backend `meter`, and how variables get past it: see shared/haproxy/features/meter/render.ts.
local baggage = require("baggage")
local hawser = require("hawser")
local page_feed = require("page_feed")
local Spool = require("spool")

local PACING_MS, NEVER_MS = 20, 1 << 30

core.register_action("pack_variables", { "http-req" }, function(txn, shared)
  if not baggage.pack(txn, shared .. "," .. (txn:get_var("req.own_variables") or "")) then
    txn:set_var("txn.denied_by", "header_size")
    hawser.refuse(txn, 431, "431 Request Header Fields Too Large")
  end
  txn:set_var("txn.packed", true)
end, 1)

core.register_action("unpack_variables", { "http-req" }, baggage.unpack)
core.register_action("restore_headers", { "http-req" }, baggage.restore_headers)

local Meter = { id = "meter", flags = filter.FLT_CFG_FL_HTX }
Meter.__index = Meter

function Meter:new()
  return setmetatable({ received = 0, sent = 0 }, Meter)
end

-- Both directions, always: with only one filtered, HAProxy holds back the other's data in a two-way stream.
function Meter:http_headers(txn, message)
  if message:is_resp() then
    self.head_start, self.rate, self.started = txn:get_var("txn.head_start"), txn:get_var("txn.rate"), hawser.now_ms()
    self.page = page_feed(txn, message)
  else
    self.body_limit = tonumber(txn:get_var("txn.body_limit") or "")
    self.spool = txn:get_var("txn.spools") and Spool.new(txn)
    self.skips = txn:get_var("txn.spooled") and Spool.PREFIX_BYTES
    local length = txn:get_var("txn.reframes") and txn:get_var("txn.body_length")
    if length then
      message:del_header("content-length")
      assert(message:set_body_len(length))
    end
  end
  filter.register_data_filter(self, message.channel)
  return filter.CONTINUE
end

function Meter:end_analyze(_, channel)
  if self.spool and not channel:is_resp() then self.spool:close() end
  filter.wake_time(NEVER_MS)
  return filter.CONTINUE
end

-- The piece that passes the limit is never forwarded, so the backend sees a request that breaks off.
function Meter:count(txn, message)
  self.received = self.received + #(message:body() or "")
  if self.received <= self.body_limit then return message:input() end
  return self:refuse(txn)
end

function Meter:refuse(txn)
  if self.has_refused then return 0 end
  -- HAProxy 3.4 forgets the status of an answer that interrupts its connecting, so this waits for the inner hop.
  self.has_passed_limit, self.has_refused = true, txn.f:bc_timer_connect() >= 0
  filter.wake_time(self.has_refused and NEVER_MS or 1)
  if not self.has_refused then return 0 end
  txn:set_var("txn.denied_by", "body_size")
  -- Once the response has begun, only an error ends the stream cleanly.
  if self.started then error("a request body passed its limit", 0) end
  -- `refuse` leaves by an error of its own kind, after which HAProxy would forward the piece.
  pcall(hawser.refuse, txn, 413, "413 Payload Too Large", { connection = "close" })
  return 0
end

function Meter:pace(message)
  local waiting = message:input()
  local due = self.head_start + self.rate * (hawser.now_ms() - self.started) // 1000
  local allowed = math.max(0, math.min(waiting, due - self.sent))
  self.sent = self.sent + allowed
  -- The timer can be moved but not cleared, and HAProxy loops on one that stays expired.
  filter.wake_time(allowed < waiting and PACING_MS or NEVER_MS)
  return allowed
end

-- What is not spooled is counted on its second pass.
function Meter:spool_body(txn, message)
  if not self.spool.feed then
    local piece = message:body() or ""
    if self.body_limit and self.spool.size + #piece > self.body_limit then return self:refuse(txn) end
    self.spool:take(message, piece)
  end
  return self.spool.feed and self.spool.feed:before(message) or 0
end

function Meter:http_payload(txn, message)
  if message:is_resp() then
    if self.page then return self.page(message) end
    return self.head_start and self:pace(message) or message:input()
  end
  if self.has_passed_limit then return self:refuse(txn) end
  if self.spool then return self:spool_body(txn, message) end
  if self.skips then
    message:remove(0, self.skips)
    self.skips = nil
  end
  return self.body_limit and self:count(txn, message) or message:input()
end

core.register_filter("meter", Meter, function(meter) return meter end)
