-- Hands what a thread has gathered to the agent, as a file in the state folder. agent/reports.ts takes it from there.
-- A thread writes its next report only once the last is gone, so an agent that is away holds nothing up.
local hawser = require("hawser")

local reports = {}

local POLL_MS = 100

local writers = {}
local folder, author

local function path_of(writer, ending) return folder .. writer.kind .. "-" .. author .. ending end

-- A batch that cannot be written waits for the next attempt, and this gives the cause.
local function write(writer, path)
  writer.batch = writer.batch or writer.take()
  if not writer.batch then return end
  local draft = path .. ".new"
  local file, fault = io.open(draft, "w")
  if not file then return fault end
  writer.text = writer.text or writer.print(writer.batch)
  local is_written = file:write(writer.text)
  if not (file:close() and is_written and os.rename(draft, path)) then
    os.remove(draft)
    return "the state folder is full"
  end
  writer.batch, writer.text = nil, nil
end

-- A writer's `take` gives up what has been gathered, or nil, and `print` makes lines of that. `tidy` runs meanwhile.
function reports.register(writer) writers[#writers + 1] = writer end

core.register_task(function()
  folder = hawser.lookup("state-folder") .. "/reports/"
  author = table.concat({ core.get_info().Pid, core.now().sec, core.thread }, "-")
  while true do
    for _, writer in ipairs(writers) do
      local path = path_of(writer, "")
      local fault = not hawser.opens(path, "r") and write(writer, path)
      if fault and not writer.fault then core.Warning("hawser's " .. writer.kind .. " have to wait: " .. fault) end
      writer.fault = fault
      if writer.tidy then writer.tidy() end
    end
    core.msleep(POLL_MS)
  end
end)

-- Runs as a worker exits, after its last request. HAProxy's maps are gone by then.
reports.at_exit = setmetatable({}, {
  __gc = function()
    for _, writer in ipairs(author and writers or {}) do
      write(writer, path_of(writer, "-unfinished"))
      write(writer, path_of(writer, "-last"))
    end
  end,
})

return reports
