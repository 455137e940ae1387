-- Counts each answer as its log line is due. Every request comes here, so the usual way is kept short.
local hawser = require("hawser")
local reports = require("reports")

local match, tonumber = string.match, tonumber

-- Only an admin's own routing can make more kinds of answer than this. The rest then count for no route.
local MOST_ROWS = 200000

local METHODS = {}
for method in ("GET HEAD POST PUT PATCH DELETE OPTIONS CONNECT TRACE"):gmatch("%u+") do METHODS[method] = method end

-- A key is the state at the end, the status, the method, the side and the route's record.
local rows, size = {}, 0
local measures

local function new_row(key)
  measures = measures or hawser.lookup("measures")
  if size >= MOST_ROWS then key = match(key, "^%S* %S* ") .. " " end
  if not rows[key] then rows[key], size = {}, size + 1 end
  return rows[key]
end

local function observe(row, measure, value)
  local at, bounds, bucket = measure.at, measure.bounds, 1
  while value > (bounds[bucket] or value) do bucket = bucket + 1 end
  row[at], row[at + bucket] = (row[at] or 0) + value, (row[at + bucket] or 0) + 1
end

local function count(key, total, transfer)
  local row, duration = rows[key] or new_row(key), tonumber(total) or 0
  -- How long a WebSocket stays open is no latency.
  if duration > 0 and match(key, "^..101") then duration = duration - (tonumber(transfer) or 0) end
  observe(row, measures.duration, duration > 0 and duration or 0)
  return row, duration
end

core.register_converters("count", function(facts)
  local total, transfer, key = match(facts, "^(%S*) (%S*) (.*)")
  count(key, total, transfer)
end)

core.register_converters("count_in_detail", function(facts)
  local total, transfer, ending, method, route, head, queue, connect, received, sent =
    match(facts, "^(%S*) (%S*) (%S*) (%S*) (.*) (%S*) (%S*) (%S*) (%S*) (%S*)$")
  local row, duration = count(ending .. " " .. (METHODS[method] or "OTHER") .. " " .. route, total, transfer)
  observe(row, measures.requestSize, tonumber(received) or 0)
  observe(row, measures.responseSize, tonumber(sent) or 0)
  connect = tonumber(connect) or -1
  if connect < 0 then return end
  observe(row, measures.connectDuration, connect)
  observe(row, measures.podDuration, math.max(0, duration - (tonumber(head) or 0) - (tonumber(queue) or 0)))
end)

local function take()
  if size == 0 then return end
  local taken = rows
  rows, size = {}, 0
  return taken
end

reports.register("counts", take, function(taken)
  local pieces, length = {}, 0
  for key, row in pairs(taken) do
    for at, amount in pairs(row) do
      length = length + 1
      pieces[length] = at .. " " .. amount .. " "
    end
    length = length + 1
    pieces[length] = "\t" .. key .. "\n"
  end
  return table.concat(pieces)
end)
