-- Counts each answer as its log line is due: see shared/haproxy/features/counting/end-of-request.ts.
local hawser = require("hawser")
local reports = require("reports")

local match, tonumber, max = string.match, tonumber, math.max

-- Only an admin's own routing can make more kinds of answer than this. The rest then count for no route.
local MOST_ROWS = 200000
local MOST_UNSORTED = 20000

local METHODS = {}
for method in ("GET HEAD POST PUT PATCH DELETE OPTIONS CONNECT TRACE"):gmatch("%u+") do METHODS[method] = method end

-- Amounts by their places in `measures`. A key is the ending, the method, the side and the route's record.
local rows, size = {}, 0
local measures

local function load_measures() measures = measures or hawser.lookup("measures") end

local function new_row(key)
  load_measures()
  if size >= MOST_ROWS then key = match(key, "^%S* %S* ") .. " " end
  if not rows[key] then rows[key], size = {}, size + 1 end
  return rows[key]
end

local function observe(row, measure, value, times)
  local at, bounds, bucket = measure.at, measure.bounds, 1
  if value > (bounds[#bounds] or value) then bucket = #bounds + 1 end
  while value > (bounds[bucket] or value) do bucket = bucket + 1 end
  row[at], row[at + bucket] = (row[at] or 0) + value * times, (row[at + bucket] or 0) + times
end

local function count(key, total, transfer, times)
  local row, duration = rows[key] or new_row(key), tonumber(total) or 0
  -- How long a WebSocket stays open is no latency.
  if match(key, "^..101") then duration = duration - (tonumber(transfer) or 0) end
  observe(row, measures.duration, max(0, duration), times)
  return row, duration
end

core.register_converters("end_waiting_script", function() end)

-- Every request comes here. Most repeat an earlier one's facts, so those are taken apart later, and once.
local unsorted, distinct = {}, 0

core.register_converters("count", function(facts)
  local times = unsorted[facts]
  if not times then times, distinct = 0, distinct + 1 end
  unsorted[facts] = times + 1
end)

core.register_converters("count_in_detail", function(facts)
  local total, transfer, head, queue, connect, received, sent, ending, method, route =
    match(facts, "^(%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (.*)")
  local row, duration = count(ending .. " " .. (METHODS[method] or "OTHER") .. " " .. route, total, transfer, 1)
  observe(row, measures.requestSize, tonumber(received) or 0, 1)
  observe(row, measures.responseSize, tonumber(sent) or 0, 1)
  connect = tonumber(connect) or -1
  if connect < 0 then return end
  observe(row, measures.connectDuration, connect, 1)
  observe(row, measures.podDuration, max(0, duration - (tonumber(head) or 0) - (tonumber(queue) or 0)), 1)
end)

-- Requests go on meanwhile. If the worker exits in the middle, the next call does the rest.
local sorting = {}

local function sort()
  if not next(sorting) then sorting, unsorted, distinct = unsorted, {}, 0 end
  for facts, times in pairs(sorting) do
    local total, transfer, key = match(facts, "^(%S*) (%S*) (.*)")
    count(key, total, transfer, times)
    sorting[facts] = nil
  end
end

local writer = { kind = "counts" }

function writer.tidy()
  -- Before the worker's exit needs them: to read a map then would crash it.
  load_measures()
  if distinct > MOST_UNSORTED then sort() end
end

function writer.take()
  sort()
  if size == 0 then return end
  local taken = rows
  rows, size = {}, 0
  return taken
end

function writer.print(taken)
  local pieces = {}
  for key, row in pairs(taken) do
    for at, amount in pairs(row) do pieces[#pieces + 1] = at .. " " .. amount .. " " end
    pieces[#pieces + 1] = "\t" .. key .. "\n"
  end
  return table.concat(pieces)
end

reports.register(writer)
