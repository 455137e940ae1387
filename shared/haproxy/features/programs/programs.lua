-- Takes a request through the blocks that snippets were translated into, in nginx's order.
local blocks = require("blocks")
local hawser = require("hawser")
local pages = require("program_pages")
local paths = require("paths")
local routes = require("routes")
local text = require("text")
local urls = require("urls")

local MOST_REROUTES = 10
local UNLIMITED = 1 << 62

local function deny(txn, how)
  if txn:get_var("txn.snippet_denies") ~= "always" then txn:set_var("txn.snippet_denies", how) end
end

-- Takes the request through blocks that only refuse, from the outermost in.
local function try_refusals(txn, program)
  local run = { blocks = {} }
  if program.outer then blocks.run_steps(txn, run, program.outer) end
  if program.host and not run.answer then blocks.run_steps(txn, run, program.host) end
  local place = not run.answer and (blocks.best_place(txn, program.host) or blocks.best_place(txn, program.outer))
  local inner = { blocks = {} }
  if place then blocks.enter(txn, inner, place) end
  run.answer, run.entered = run.answer or inner.answer, inner.entered
  local last = run.entered and run.entered.lastStep
  if program.route and not run.answer and not last then
    blocks.enter(txn, run, program.route)
    last = run.entered.lastStep
  end
  if run.answer then return run.answer end
  table.move(inner.blocks, 1, #inner.blocks, #run.blocks + 1, run.blocks)
  if blocks.access(txn, run) == false then return deny(txn, "always") end
  if last then blocks.take_step(txn, run, last) end
  return run.answer
end

-- The answer of the first of these programs that refuses. Each starts with a copy of `known`, the variables so far.
local function refusal(txn, list, known)
  local state = hawser.state(txn)
  for _, program in ipairs(list or {}) do
    local locals, captures = state.locals, state.captures
    state.locals = setmetatable({}, { __index = known })
    local answer = try_refusals(txn, program)
    state.locals, state.captures = locals, captures
    if answer and answer.status >= 400 then
      answer.is_final = true
      return answer
    end
  end
end

-- Matches the rewritten path afresh, and returns that route's program.
local function reroute(txn, run, program)
  run.is_rewritten = false
  local path, flags = paths.normalise(text.read(txn, "path")), txn:get_var("txn.flags")
  local addressing = txn:get_var("txn.claimed_address") and hawser.data(txn, "forwarded-address")
  if not (path and routes.reroute(txn, path)) then
    run.answer = { status = path and 404 or 400 }
    return program
  end
  hawser.state(txn).path = nil
  -- The other route's guards must not go by an address that only this one believes.
  if addressing and addressing.id ~= (hawser.data(txn, "forwarded-address") or {}).id then
    txn:set_var("txn.flags", flags)
    run.answer = { status = 403, is_final = true }
    return program
  end
  local next_program = hawser.data(txn, "program") or {}
  -- The host's block differs from route to route, in its variables and its address lists.
  for position, block in ipairs(run.host_blocks) do
    if block == program.host then run.host_blocks[position] = next_program.host or block end
  end
  return next_program
end

-- Runs the host's place, if there is one, and the route's block unless that place settles the request.
local function enter_location(txn, run, program, place)
  run.blocks, run.entered = table.move(run.host_blocks, 1, #run.host_blocks, 1, {}), nil
  -- A place of the host is the more specific, so it comes last among the blocks, but its steps run first.
  local inner = { blocks = {}, is_internal = run.is_internal }
  local ending = place and blocks.enter(txn, inner, place)
  run.answer, run.is_rewritten, run.is_internal = inner.answer, inner.is_rewritten, inner.is_internal
  local is_settled = blocks.innermost(inner, "passesOn") or (inner.entered and inner.entered.lastStep)
  if is_settled then
    run.entered = inner.entered
    -- The route's own status may be what led here.
    if program.routeRefusals and not run.has_page and not run.answer then
      run.answer = refusal(txn, { { route = program.routeRefusals } }, hawser.state(txn).locals)
    end
  elseif not ending and program.route then
    ending = blocks.enter(txn, run, program.route)
  end
  table.move(inner.blocks, 1, #inner.blocks, #run.blocks + 1, run.blocks)
  return ending
end

-- Whether the request stays in the location that it has run through. One that leaves is answered, or has a new path.
local function finish_location(txn, run, ending)
  local passing, last = blocks.innermost(run, "passesOn"), run.entered and run.entered.lastStep
  if passing and last and last.isForFile then last = nil end
  -- rewrite-target comes after the snippet in nginx, and keeps the route unless the snippet said `last`.
  local has_target = not ending and not passing and not last and hawser.data(txn, "rewrite") ~= nil
  hawser.state(txn).is_rewriting_over = ending == "stay" or passing ~= nil
  if run.answer or (run.is_rewritten and ending ~= "stay" and not has_target) then return false end
  if last and blocks.access(txn, run) ~= false then
    -- nginx has asked the authentication service by now, so no later location can excuse the request.
    local auth = blocks.innermost(run, "auth")
    if auth and auth.mode ~= "off" then run.owed_auth = run.owed_auth or auth end
    run.starts_over = last.action == "rewrite"
    return not blocks.take_step(txn, run, last)
  end
  local change = passing and passing.rewrite
  -- A URL with variables stands for the whole path, whatever a rewrite has made of that.
  if change and not (change.pattern and run.is_rewritten) then urls.rewrite(txn, change) end
  if passing and passing.sendsOriginalUrl and run.is_internal then urls.restore(txn) end
  return true
end

local function run_route(txn, run, program)
  for _ = 1, MOST_REROUTES do
    local name = run.next_place
    local place = name and blocks.named_place(program, name) or blocks.best_place(txn, program.host)
    run.next_place, run.is_internal = nil, run.is_internal or name ~= nil
    if finish_location(txn, run, enter_location(txn, run, program, place)) then return program end
    if run.answer and not pages.hands_over(run, program) then return program end
    if not run.next_place then
      local before = txn:get_var("txn.path")
      -- After try_files, nginx runs the server's own steps again.
      if run.starts_over and program.host then blocks.run_steps(txn, run, program.host) end
      run.starts_over = nil
      if run.answer then return program end
      program = reroute(txn, run, program)
      if run.answer or txn:get_var("txn.path") == before then return program end
    end
  end
  run.answer = { status = 500 }
  return program
end

local function check_access(txn, run, program)
  local allows, block = blocks.access(txn, run)
  -- `satisfy any` does not reach into a place, whose rules stand alone.
  local is_alternative = program.satisfyAny and (block == program.route or block == program.host)
  if allows and is_alternative then txn:set_var("txn.satisfied", true) end
  if allows == false then deny(txn, is_alternative and "unless-signed-in" or "always") end
end

-- Tells the rules whether the route's authentication service is asked.
local function choose_auth(txn, run, program)
  local own, wanted = program.auth, run.owed_auth or blocks.innermost(run, "auth")
  local mode = wanted and own and wanted.id == own.id and wanted.mode
  if wanted and wanted.mode == "required" and not mode then run.answer = { status = 503 } end
  if mode == "required" then txn:set_var("txn.must_sign_in", true) end
  if mode == "off" or (not mode and own and own.isOff) then txn:set_var("txn.auth_verdict", "pass") end
end

-- Tells the rules what the blocks have chosen for a request that goes on.
local function pass_on(txn, run, program)
  local limit, name = blocks.innermost(run, "bodyLimit") or program.bodyLimit, blocks.innermost(run, "backend")
  if limit then txn:set_var("txn.body_limit", limit == 0 and UNLIMITED or limit) end
  local backend = name and (program.backends or {})[text.expand(txn, name)]
  if name and not backend then run.answer = { status = 503 } end
  if run.page_status then txn:set_var("txn.page_status", run.page_status) end
  if backend and backend ~= "" then txn:set_var("req.snippet_backend", backend) end
end

hawser.request_action("run_programs", function(txn)
  local program = hawser.data(txn, "program")
  if not program then return end
  local state, run = hawser.state(txn), { blocks = {} }
  state.locals, state.run, run.host_blocks = {}, run, run.blocks
  local path = txn:get_var("txn.path")
  local refused = refusal(txn, program.refusals)
  if program.outer then blocks.run_steps(txn, run, program.outer) end
  run.answer = refused or run.answer
  if program.host and not run.answer then blocks.run_steps(txn, run, program.host) end
  if run.is_rewritten and not run.answer then program = reroute(txn, run, program) end
  if not run.answer or pages.hands_over(run, program) then program = run_route(txn, run, program) end
  if not run.answer and txn:get_var("txn.path") ~= path then run.answer = refusal(txn, program.refusals) end
  if not run.answer then choose_auth(txn, run, program) end
  if not run.answer then pass_on(txn, run, program) end

  run.program = program
  if blocks.innermost(run, "isUnlogged") then txn:set_loglevel(-1) end
  if run.answer then txn:set_var("txn.snippet_status", run.answer.status) else check_access(txn, run, program) end
end)

hawser.request_action("answer_program", function(txn)
  local run = hawser.state(txn).run
  if not run.answer.body and not run.answer.location then pages.serve(txn, run.answer.status) end
  pages.respond(txn, run, run.answer)
end)

-- Behind an inner hop, the proxy's own errors arrive as responses too.
core.register_action("replace_error", { "http-res" }, function(txn)
  local run = hawser.state(txn).run
  local is_own = (txn:get_var("txn.metered") or txn:get_var("txn.detours")) and not txn:get_var("txn.metered_answer")
  if not (is_own or (run and blocks.innermost(run, "interceptsErrors"))) then return end
  txn:set_var("txn.awaits_page", true)
  pages.serve(txn, txn.f:status())
  txn:unset_var("txn.awaits_page")
end)

core.register_action("keep_error_status", { "http-res" }, function(txn)
  txn.http:res_set_status(txn:get_var("txn.page_status"))
end)
