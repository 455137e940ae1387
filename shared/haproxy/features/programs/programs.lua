-- Runs what snippets were translated into: the `Block` of shared/routing/program.ts.
local hawser = require("hawser")
local routes = require("routes")
local text = require("text")
local urls = require("urls")

local MOST_REROUTES = 10

local function holds(txn, condition)
  local subject = text.expand(txn, condition.subject)
  if condition.test == "set" then return subject ~= "" and subject ~= "0" end
  if condition.test == "equals" then return (subject == text.expand(txn, condition.other)) ~= condition.negated end
  local captures = hawser.match(condition.pattern, subject)
  if captures and #captures > 1 then hawser.state(txn).captures = captures end
  return (captures ~= nil) ~= condition.negated
end

-- As nginx chooses a location: exact, else the first pattern, else the longest prefix.
local function best_place(txn, places)
  local path, longest = text.read(txn, "path"), nil
  for _, place in ipairs(places) do
    if place.match == "exact" and place.path == path then return place.block end
    local is_prefix = place.match == "prefix" and path:sub(1, #place.path) == place.path
    if is_prefix and (not longest or #place.path > #longest.path) then longest = place end
  end
  for _, place in ipairs(longest and longest.beatsPatterns and {} or places) do
    local captures = place.pattern and hawser.match(place.pattern, path)
    if captures then
      hawser.state(txn).captures = captures
      return place.block
    end
  end
  return longest and longest.block
end

-- Returns "answer", "stay" or "reroute" if a step ends the run. `run.blocks` collects the blocks that were entered.
local function run_steps(txn, run, block)
  local state = hawser.state(txn)
  table.insert(run.blocks, block)
  for _, step in ipairs(block.steps) do
    local ending
    if step.action == "assign" then
      state.locals[step.name] = text.expand(txn, step.value)
    elseif step.action == "assignQuery" then
      urls.set_query(txn, text.expand(txn, step.value))
    elseif step.action == "stop" then
      ending = "stay"
    elseif step.action == "respond" then
      local location = step.location and urls.location(txn, step.location)
      run.answer = { status = step.status, location = location, body = step.body and text.expand(txn, step.body) }
    elseif step.action == "branch" then
      ending = holds(txn, step.condition) and run_steps(txn, run, step.block) or nil
    else
      local matched, location = urls.rewrite(txn, step)
      run.is_rewritten = run.is_rewritten or matched
      if location then run.answer = { status = step.redirect, location = location } end
      ending = matched and step.afterwards ~= "continue" and step.afterwards or nil
    end
    if run.answer then return "answer" end
    if ending then return ending end
  end
end

-- Enters a block: its best place, if it has one, runs instead of its steps.
local function enter(txn, run, block)
  local place = best_place(txn, block.places)
  if not place then return run_steps(txn, run, block) end
  table.insert(run.blocks, block)
  return enter(txn, run, place)
end

-- Matches the rewritten path afresh, and returns that route's program.
local function reroute(txn, run, program)
  run.is_rewritten = false
  local path = routes.normalise(text.read(txn, "path"))
  if path and routes.reroute(txn, path, program.regexFirst) then
    hawser.state(txn).path = nil
    local next_program = hawser.data(txn, "program") or { regexFirst = program.regexFirst }
    -- The host's block differs from route to route, in its variables and its address lists.
    if program.host and next_program.host then run.host_blocks[1] = next_program.host end
    return next_program
  end
  run.answer = { status = path and 404 or 400 }
  return program
end

local function check_access(txn, run, program)
  local rules, is_alternative = {}, false
  for _, block in ipairs(run.blocks) do
    if #block.access > 0 then
      -- `satisfy any` does not reach into a place, whose rules stand alone.
      rules, is_alternative = block.access, program.satisfyAny and (block == program.route or block == program.host)
    end
  end
  local client = #rules > 0 and core.parse_addr((txn.sf:src():gsub("^::ffff:([%d.]+)$", "%1")))
  for _, rule in ipairs(rules) do
    local network = rule.network
    if not network or core.match_addr(client, core.parse_addr(network.address .. "/" .. network.prefix)) then
      if is_alternative and rule.allows then txn:set_var("txn.satisfied", true) end
      if not rule.allows and txn:get_var("txn.snippet_denies") ~= "always" then
        txn:set_var("txn.snippet_denies", is_alternative and "unless-signed-in" or "always")
      end
      return
    end
  end
end

-- Tries the server-snippets of which only the refusals count, and returns the answer of one that refuses.
local function other_refusal(txn, blocks)
  local state = hawser.state(txn)
  for _, block in ipairs(blocks or {}) do
    local run, locals, captures = { blocks = {} }, state.locals, state.captures
    state.locals = {}
    run_steps(txn, run, block)
    local place = not run.answer and best_place(txn, block.places)
    if place then enter(txn, run, place) end
    state.locals, state.captures = locals, captures
    if run.answer and run.answer.status >= 400 then return run.answer end
    check_access(txn, run, {})
  end
end

local function run_route(txn, run, program)
  for _ = 1, MOST_REROUTES do
    run.blocks = table.move(run.host_blocks, 1, #run.host_blocks, 1, {})
    local place = program.host and best_place(txn, program.host.places)
    -- A place of the host is the more specific, so it comes last among the blocks, but its steps run first.
    local inner = { blocks = {} }
    local ending = place and enter(txn, inner, place)
    run.answer, run.is_rewritten = inner.answer, inner.is_rewritten
    if not ending and program.route then ending = enter(txn, run, program.route) end
    table.move(inner.blocks, 1, #inner.blocks, #run.blocks + 1, run.blocks)
    hawser.state(txn).is_rewriting_over = ending == "stay"
    -- rewrite-target comes after the snippet in nginx, and keeps the route unless the snippet said `last`.
    local stays = ending == "stay" or (not ending and hawser.data(txn, "rewrite") ~= nil)
    if run.answer or stays or not run.is_rewritten then return program end
    local before = txn:get_var("txn.path")
    program = reroute(txn, run, program)
    if run.answer or txn:get_var("txn.path") == before then return program end
  end
  run.answer = { status = 500 }
  return program
end

hawser.request_action("run_programs", function(txn)
  local program = hawser.data(txn, "program")
  if not program then return end
  local state, run = hawser.state(txn), { blocks = {} }
  state.locals, state.run, run.host_blocks = {}, run, run.blocks
  local path = txn:get_var("txn.path")
  run.answer = other_refusal(txn, program.refusals)
  if program.host and not run.answer then run_steps(txn, run, program.host) end
  if run.is_rewritten and not run.answer then program = reroute(txn, run, program) end
  if not run.answer then program = run_route(txn, run, program) end
  if not run.answer and txn:get_var("txn.path") ~= path then run.answer = other_refusal(txn, program.refusals) end

  run.style = program.style
  for _, block in ipairs(run.blocks) do
    run.content_type = block.contentType or run.content_type
    if block.isUnlogged then txn:set_loglevel(-1) end
  end
  if run.answer then txn:set_var("txn.snippet_status", run.answer.status) else check_access(txn, run, program) end
end)

hawser.request_action("answer_program", function(txn)
  local run = hawser.state(txn).run
  local answer = run.answer
  if answer.location then urls.redirect(txn, answer.status, answer.location, run.style) end
  local has_body = answer.body and answer.body ~= "" and answer.status ~= 204 and answer.status ~= 304
  local headers = has_body and { ["content-type"] = run.content_type or "text/html" } or {}
  hawser.respond(txn, answer.status, headers, has_body and answer.body or nil)
end)
