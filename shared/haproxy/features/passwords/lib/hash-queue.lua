-- Shares a part of this thread's time among the tenants' slow hashes, in slices of a millisecond or two.
-- Only a request can reach HAProxy's digests, so the waiting requests run the slices, whoever's turn it is.
local hash_queue = {}

-- For all tenants together, and for those among them whose passwords are being guessed.
-- A slice has so many `steps`, and hashes take one part in `parts` of the time. A tenant may have `queued_ms` of work.
local USUAL = { steps = 6, parts = 2, queued_ms = 30000, due = 0 }
local GUESSED = { steps = 3, parts = 4, queued_ms = 5000, due = 0 }
local MISSES_TO_BE_GUESSED, FORGET_MISSES_MS = 3, 30000
local MOST_REQUESTS = 512
-- Within the `tune.lua.session-timeout` of ../render.ts.
local LONGEST_WAIT_MS = 100000
local MOST_BYTES = 160 << 20
local LONGEST_POLL_MS, SWEEP_MS = 100, 200
-- How many sweeps a job may go without a request: about half a second, or two minutes if it has begun.
local SWEEPS_TO_BE_LEFT, SWEEPS_TO_BE_FORGOTTEN = 3, 600

-- `turns` has the tenants with work, the next one first.
local tenants, turns, held_bytes = {}, {}, 0
local converters, last_slice, runner

local function digest(data, name) return converters:digest(data, name) end

local function now_ms()
  local now = core.now()
  return now.sec * 1000 + now.usec / 1000
end

local function resumed(is_well, ...)
  if not is_well then error(..., 0) end
  return ...
end

-- HAProxy's hook counts instructions to switch between scripts. Without it none interrupts, and Lua is twice as fast.
local function without_hook(action)
  return function(...)
    local thread = coroutine.create(action)
    debug.sethook(thread)
    return resumed(coroutine.resume(thread, ...))
  end
end

local function class_of(tenant) return tenant.misses >= MISSES_TO_BE_GUESSED and GUESSED or USUAL end

local function remove(list, member)
  for position, one in ipairs(list) do
    if one == member then return table.remove(list, position) end
  end
end

local function free_room(tenant, job)
  tenant.ms, tenant.requests = tenant.ms - job.ms, tenant.requests - job.requests
  job.ms, job.requests = 0, 0
end

local function finish(tenant, job)
  remove(tenant.jobs, job)
  if #tenant.jobs == 0 then remove(turns, tenant) end
  free_room(tenant, job)
  local was_begun, bytes = job.thread ~= nil, job.work.bytes
  tenant.by_key[job.key], job.thread, job.work = nil, nil, nil
  if job.is_right ~= nil then job.remember(job.is_right) end
  if not was_begun then return end
  if not job.is_right then tenant.misses, tenant.missed_at = tenant.misses + 1, now_ms() end
  held_bytes = held_bytes - bytes
  -- The collector would leave these old objects until the memory has doubled.
  if bytes > 0 then collectgarbage() end
end

-- A request that still asks for the job joins anew.
local function drop(tenant, job)
  job.is_dropped = true
  finish(tenant, job)
end

-- The room shrinks once a tenant's passwords are being guessed.
local function shed_excess(tenant)
  local jobs = tenant.jobs
  while #jobs > 1 and tenant.ms > math.max(class_of(tenant).queued_ms, jobs[#jobs].ms) do drop(tenant, jobs[#jobs]) end
end

local function advance(tenant, job, steps)
  if not job.thread then job.thread, held_bytes = coroutine.create(job.work.run), held_bytes + job.work.bytes end
  for _ = 1, steps do
    local is_well, result = coroutine.resume(job.thread, digest)
    if coroutine.status(job.thread) == "dead" then
      if is_well then job.is_right = result else job.fault = result end
      return finish(tenant, job)
    end
  end
end

-- HAProxy's clock stands still until it has polled, and the processor's counts all threads. Both can only err upwards.
local function rest_after_slice(now)
  local spent = math.min(last_slice.cpu_ms, now - last_slice.at)
  USUAL.due = last_slice.at + spent * USUAL.parts
  last_slice.class.due = last_slice.at + spent * last_slice.class.parts
  last_slice = nil
end

-- A job that nobody waits for goes on only to give back its memory.
local function can_run(tenant, job)
  if job.thread then return tenant.requests > 0 or job.work.bytes > 0 end
  return held_bytes + job.work.bytes <= MOST_BYTES
end

local function run_slice(txn, now)
  if last_slice and now ~= last_slice.at then rest_after_slice(now) end
  if last_slice or now < USUAL.due then return false end
  for position, tenant in ipairs(turns) do
    local class, job = class_of(tenant), tenant.jobs[1]
    if now >= class.due and can_run(tenant, job) then
      table.insert(turns, table.remove(turns, position))
      shed_excess(tenant)
      local started = os.clock()
      converters = txn.c
      advance(tenant, job, class.steps)
      converters, last_slice = nil, { at = now, class = class, cpu_ms = (os.clock() - started) * 1000 }
      return true
    end
  end
end

local function has_room(tenant, work)
  return tenant.requests == 0 or tenant.ms + work.ms <= class_of(tenant).queued_ms
end

-- Requests with the same key share one job. Nil if the tenant has too much waiting.
local function join(request)
  local tenant = tenants[request.tenant] or { jobs = {}, by_key = {}, ms = 0, requests = 0, misses = 0 }
  tenants[request.tenant] = tenant
  local job = tenant.by_key[request.key]
  if tenant.requests >= MOST_REQUESTS or not (job or has_room(tenant, request.work)) then return nil end
  if not job then
    job = { key = request.key, work = request.work, remember = request.remember, ms = request.work.ms, requests = 0 }
    if #tenant.jobs == 0 then table.insert(turns, tenant) end
    table.insert(tenant.jobs, job)
    tenant.by_key[job.key], tenant.ms = job, tenant.ms + job.ms
  end
  job.requests, tenant.requests = job.requests + 1, tenant.requests + 1
  return job
end

-- `request` has `tenant`, `key`, `work`, and `remember`, which is told the verdict even if the client has left by then.
-- Gives "right", "wrong", "busy", or "wait" and for how many milliseconds.
hash_queue.poll = without_hook(function(txn, request)
  local now = now_ms()
  if not request.job or request.job.is_dropped then request.job, request.since = join(request), now end
  local job = request.job
  if not job then return "busy" end
  job.sweeps = 0
  if job.work and run_slice(txn, now) then runner = request end
  if job.fault then error(job.fault, 0) end
  if job.is_right ~= nil then return job.is_right and "right" or "wrong" end
  if now - request.since > LONGEST_WAIT_MS then return "busy" end
  -- Only the request that ran the last slice comes back at once. If it leaves, the next to call takes over.
  return "wait", runner == request and 1 or math.floor(math.min(2 + (now - request.since) / 4, LONGEST_POLL_MS))
end)

-- Ends the work on a password that has been found right meanwhile, as by another thread.
hash_queue.accept = without_hook(function(request)
  local tenant = tenants[request.tenant]
  local job = tenant and tenant.by_key[request.key]
  if not job then return end
  job.is_right = true
  finish(tenant, job)
end)

-- A script is not told that HAProxy has given up its request. The job is just no longer asked for.
-- One that has begun stays, or a client with a short timeout would start anew each time and never get in.
local sweep = without_hook(function()
  local now = now_ms()
  for name, tenant in pairs(tenants) do
    for _, job in pairs(tenant.by_key) do
      job.sweeps = job.sweeps + 1
      if job.sweeps == SWEEPS_TO_BE_LEFT then free_room(tenant, job) end
      if job.sweeps >= (job.thread and SWEEPS_TO_BE_FORGOTTEN or SWEEPS_TO_BE_LEFT) then drop(tenant, job) end
    end
    if now - (tenant.missed_at or 0) > FORGET_MISSES_MS then tenant.misses = 0 end
    if #tenant.jobs == 0 and tenant.misses == 0 then tenants[name] = nil end
  end
  if #turns == 0 then runner = nil end
end)

core.register_task(function()
  while true do
    core.msleep(SWEEP_MS)
    if next(tenants) then sweep() end
  end
end)

return hash_queue
