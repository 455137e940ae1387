-- Runs one `Block` of shared/routing/program.ts. A `run` collects the `blocks` that were entered, and any `answer`.
local addresses = require("addresses")
local forwarded_address = require("forwarded_address")
local hawser = require("hawser")
local text = require("text")
local urls = require("urls")

local blocks = {}

local FILE_METHODS = { GET = true, HEAD = true, POST = true }

local function holds(txn, condition)
  local subject = text.expand(txn, condition.subject)
  if condition.test == "set" then return subject ~= "" and subject ~= "0" end
  if condition.test == "equals" then return (subject == text.expand(txn, condition.other)) ~= condition.negated end
  local captures = hawser.match(condition.pattern, subject)
  if captures and #captures > 1 then hawser.state(txn).captures = captures end
  return (captures ~= nil) ~= condition.negated
end

-- Nil where the block takes the route's address for the client's.
local function own_address(txn, block)
  return block.address and (forwarded_address(txn, block.address) or txn:get_var("req.earlier_address"))
end

-- As nginx chooses a location: exact, else a pattern within the longest prefix, else the first pattern, else that
-- prefix. The second result says that the search is over.
function blocks.best_place(txn, block, path)
  local places, longest = block and block.places or {}, nil
  if #places == 0 then return nil end
  path = path or text.read(txn, "path")
  for _, place in ipairs(places) do
    if place.match == "exact" and place.path == path then return place.block, true end
    local is_prefix = place.match == "prefix" and path:sub(1, #place.path) == place.path
    if is_prefix and (not longest or #place.path > #longest.path) then longest = place end
  end
  if longest and select(2, blocks.best_place(txn, longest.block, path)) then return longest.block, true end
  for _, place in ipairs(longest and longest.beatsPatterns and {} or places) do
    local captures = place.pattern and hawser.match(place.pattern, path)
    if captures then
      hawser.state(txn).captures = captures
      return place.block, true
    end
  end
  return longest and longest.block
end

function blocks.named_place(program, name)
  for _, block in ipairs({ program.host or program.route, program.route }) do
    for _, place in ipairs(block.places) do
      if place.name == name then return place.block end
    end
  end
end

-- The value of the innermost block that has this field, and that block.
function blocks.innermost(run, field)
  for position = #run.blocks, 1, -1 do
    local block = run.blocks[position]
    if block[field] ~= nil then return block[field], block end
  end
end

-- Returns "answer", "stay", "reroute" or "jump" if the step ends the run.
function blocks.take_step(txn, run, step)
  local ending
  if step.action == "assign" then
    hawser.state(txn).locals[step.name] = text.expand(txn, step.value)
  elseif step.action == "assignQuery" then
    urls.set_query(txn, text.expand(txn, step.value))
  elseif step.action == "stop" then
    ending = "stay"
  elseif step.action == "jump" then
    run.next_place, ending = step.name, "jump"
  elseif step.action == "respond" then
    local location = step.location and urls.location(txn, step.location)
    local status = step.isForFile and not FILE_METHODS[txn.sf:method()] and 405 or step.status
    run.answer = { status = status, location = location, body = step.body and text.expand(txn, step.body) }
  elseif step.action == "branch" then
    ending = holds(txn, step.condition) and blocks.run_steps(txn, run, step.block) or nil
  else
    local matched, location = urls.rewrite(txn, step)
    if matched then run.is_rewritten, run.is_internal = true, true end
    if location then run.answer = { status = step.redirect, location = location } end
    ending = matched and step.afterwards ~= "continue" and step.afterwards or nil
  end
  return run.answer and "answer" or ending
end

function blocks.run_steps(txn, run, block)
  table.insert(run.blocks, block)
  local state, ending = hawser.state(txn), nil
  local outer_address = state.address
  state.address = own_address(txn, block)
  for _, step in ipairs(block.steps) do
    ending = blocks.take_step(txn, run, step)
    if ending then break end
  end
  state.address = outer_address
  return ending
end

-- Enters a block: its best place, if it has one, runs instead of its steps.
function blocks.enter(txn, run, block)
  if block.isInternal and not run.is_internal then
    run.entered, run.answer = block, { status = 404 }
    return "answer"
  end
  local place = blocks.best_place(txn, block)
  if not place then
    run.entered = block
    return blocks.run_steps(txn, run, block)
  end
  table.insert(run.blocks, block)
  return blocks.enter(txn, run, place)
end

-- Whether the access rules allow the client, and the block that has them. Nil where none matches.
function blocks.access(txn, run)
  for position = #run.blocks, 1, -1 do
    local block = run.blocks[position]
    local client = #block.access > 0 and (not block.sharesAccess and own_address(txn, block) or txn.sf:src())
    for _, rule in ipairs(block.access) do
      if not rule.network or addresses.is_within(client, rule.network) then return rule.allows, block end
    end
    if client then return nil end
  end
end

return blocks
