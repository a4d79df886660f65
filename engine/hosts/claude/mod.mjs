// ctxtop's Claude Code mod: a pipe between Claude Code and a Python child, which makes every decision and writes
// every text. If Python is silent, Claude Code carries on alone. A mod has no Node: all that it does goes through `$`.
const PROTOCOL = 2
const STEP_MS = 1900
const TOOL_MS = 9000 // a hook is stopped after 10 s
const PATIENT_MS = 30_000
const BEAT_MS = 10_000
const RECENT = 12
const SWAP_MS = 50, SWAP_TRIES = 40

const describe = error => String(error?.message ?? error)
const userMessage = text => ({ role: 'user', text, toolUses: [] })
const ignore = () => {}

let setup // what the installer wrote: { python, config, run }
let folder, isHeadless, child, published, session, compaction
let problem = 'starting', failures = 0, asked = 0, idle = true, isPromptQueued = false, safePoint = Promise.resolve()
const waiting = new Map()
const tools = new Map()
const forks = new Set() // the sessions that have just been branched off

/** What `work` gives, or nothing once the time is up. */
function within($, milliseconds, work) {
  return new Promise(resolve => {
    const timer = $.clock.after(Math.max(1, Math.round(milliseconds)), () => resolve())
    work.then(resolve, () => resolve()).finally(() => timer.cancel())
  })
}

// The child

async function start($) {
  const argv = [setup.python, '-P', '-m', 'ctxtop.engine.hosts.claude.child', folder, setup.config]
  const mine = child = {}
  try {
    await publish($, true)
    mine.token = (await $.process.open({ argv, cwd: setup.run })).token
  } catch (error) {
    return lose($, mine, `Python could not be started: ${describe(error)}`)
  }
  listen($, mine).catch(error => lose($, mine, `Python could not be started: ${describe(error)}`))
  const reply = await ask($, { id: `${++asked}`, event: 'hello', protocol: PROTOCOL }, PATIENT_MS)
  if (reply?.done?.protocol !== PROTOCOL) {
    return lose($, mine, 'the mod and ctxtop are different versions; run `ctxtop install claude-code`')
  }
  problem = ''
  await introduce($)
  checkMail($).catch(ignore)
}

async function listen($, mine) {
  let pending = '', errors = ''
  while (child === mine) {
    const { stream, text, exit } = await $.process.read({ token: mine.token })
    if (exit) return lose($, mine, `Python exited (${exit.signal ?? exit.code}) ${errors.trim().split('\n').at(-1)}`)
    if (stream === 'stderr') errors = (errors + text).slice(-2000)
    else {
      const lines = (pending + text).split('\n')
      pending = lines.pop()
      for (const line of lines.filter(each => each.startsWith('{"id"'))) {
        const reply = JSON.parse(line)
        if (reply.id === 'mail') checkMail($).catch(ignore)
        else waiting.get(reply.id)?.(reply)
      }
    }
  }
}

function lose($, mine, why) {
  if (child !== mine) return
  child = undefined
  problem = why.trim()
  if (mine.token) {
    const close = () => $.process.close({ token: mine.token }).catch(ignore)
    $.process.signal({ token: mine.token, signal: 'SIGKILL' }).then(close, close)
  }
  for (const settle of [...waiting.values()]) settle()
  publish($).catch(ignore)
  $.clock.after(Math.min(60_000, 250 * 2 ** failures++), () => start($))
}

/** Resolves to nothing if Python is gone or late. A late one is started again. */
async function ask($, message, milliseconds) {
  const mine = child
  if (!mine?.token) return
  const answered = new Promise(resolve => waiting.set(message.id, resolve))
  $.process.send({ token: mine.token, text: `${JSON.stringify(message)}\n` }).catch(ignore)
  const reply = await within($, milliseconds, answered)
  waiting.delete(message.id)
  if (!reply) lose($, mine, 'Python did not answer in time')
  return reply
}

/** A reload ends the mod without a word, so the new one takes its folder over. Else requests could go to the old one. */
async function mailboxFolder($, state) {
  const prefix = `${(await $.process.hookEnv()).CLAUDE_PID}-`
  for (const { name } of await $.fs.list(setup.run).catch(() => [])) {
    const status = name.startsWith(prefix) && await $.fs.read(`${setup.run}/${name}/plugin.json`).then(JSON.parse).catch(ignore)
    if (status?.sessions?.[state.id]) return `${setup.run}/${name}`
  }
  return `${setup.run}/${prefix}${Math.random().toString(16).slice(2, 10)}`
}

async function publish($, anyway) {
  const sessions = session ? { [session.id]: { log: session.log, settings: session.settings } } : {}
  const status = JSON.stringify({ protocol: PROTOCOL, problem, sessions })
  if (status === published?.status && !anyway) return
  const write = () => $.fs.write(`${folder}/.plugin.tmp`, status).then(() => $.fs.rename(`${folder}/.plugin.tmp`, `${folder}/plugin.json`))
  published = { status, done: published?.done.then(write, write) ?? write() }
  await published.done
}

// Conversations

/** The session that the process has now: /clear, /resume and /branch all swap it. */
async function current($) {
  const id = await $.session.id()
  if (session?.id !== id) {
    const log = (await $.session.info()).transcriptPath
    if (session?.id === id) return session
    if (session) forget($, session)
    session = { id, log, settings: {}, unlogged: [], notes: [], standing: [], carriers: new Map(), queue: Promise.resolve() }
  }
  return session
}

function forget($, state) {
  if (!problem) ask($, { id: `${++asked}`, event: 'gone', gone: state.id }, PATIENT_MS).catch(ignore)
}

async function measure($, state) {
  const { window, breakdown } = (await $.session.usage({ breakdown: 'summary' })).context
  const { autoCompactThreshold, isAutoCompactEnabled } = breakdown ?? {}
  const percent = Math.max(0, Number(await $.env.get('CLAUDE_AUTOCOMPACT_PCT_OVERRIDE')))
  state.model = await $.session.model()
  state.settings = { isHeadless, percent, window, autoCompactThreshold, isAutoCompactEnabled }
  await publish($)
}

/** Tell Python of an event and do what it asks until it is done. It thinks about one event of a session at a time. */
async function converse($, state, event, milliseconds) {
  if (problem) return
  const id = `${++asked}`
  const recent = event.event === 'tool' || event.isMidTurn ? undefined : (await $.session.messages({ last: RECENT })).map(({ uuid }) => uuid)
  if (recent?.length && forks.delete(state.id)) state.copied = recent
  const { log, settings, unlogged } = state
  let message = { id, session: state.id, log, settings, recent, unlogged, copied: state.copied, ...event }
  if (event.event === 'step') state.unlogged = []
  while (true) {
    const began = Date.now(), before = state.queue
    let release
    state.queue = Promise.all([before, new Promise(resolve => { release = resolve })])
    const isFree = !state.thinking || await within($, milliseconds, before.then(() => true))
    state.thinking = (state.thinking ?? 0) + 1
    const reply = isFree || message.event === 'outcome' ? await ask($, message, milliseconds - (Date.now() - began)) : undefined
    state.thinking -= 1
    release()
    milliseconds -= Date.now() - began
    state.standing = reply?.done?.standing ?? state.standing
    if (!reply?.action) return reply?.done
    message = { id, event: 'outcome' }
    await perform($, state, event, reply.action).then(value => { message.value = value }, error => { message.error = describe(error) })
  }
}

async function perform($, state, event, { op, message, prompt, checkpoint }) {
  if (state !== await current($)) throw new Error('Claude Code has left that session')
  if (op === 'append') return append($, state, message)
  if (op === 'askModel') {
    const reply = await $.model.fork({ prompt })
    if (!reply.isAnswered) throw new Error(reply.reason)
    return reply.text
  }
  if (op === 'answer') return void (event.checkpoint = checkpoint)
  // Only /compact itself reaches our own hook, which takes up what is left here.
  const ours = compaction = { checkpoint }
  try {
    const { text } = await $.command.run({ command: 'compact' })
    if (!ours.isDone) throw new Error(ours.error ?? text ?? 'Claude Code did not compact')
  } finally {
    compaction = undefined
  }
}

async function append($, state, { text, record }) {
  const { uuid, deny } = await $.session.append({ message: { type: 'user', content: [{ type: 'text', text }] } })
  if (deny) throw new Error(deny)
  state.notes.push({ uuid, text, record })
  noteCarrier(state, text, record)
}

const keysOf = record => ['carries', 'pointers', 'lifts'].flatMap(field => (record[field] ?? []).map(key => `${field} ${key}`))

function noteCarrier(state, text, record) {
  for (const key of keysOf(record)) state.carriers.set(key, text)
}

/** Python's last prepared messages, less those that are in `conversation` or on their way. */
function stillOwed(state, conversation) {
  const seen = JSON.stringify([conversation, state.notes])
  const isSeen = text => text !== undefined && seen.includes(JSON.stringify(text).slice(1, -1))
  return state.standing.map(({ message }) => message).filter(({ record }) => !keysOf(record).every(key => isSeen(state.carriers.get(key))))
}

/** The checkpoint and all that follows the messages that it replaces, or nothing if those are no longer there. */
function replaced(state, messages, { text, record, replaces, orders }) {
  const last = messages.findLastIndex(message => replaces.includes(message.handle))
  if (last < 0) return
  noteCarrier(state, text, record)
  return { messages: [...[text, ...orders].map(userMessage), ...messages.slice(last + 1)] }
}

async function offer($, definitions) {
  if (!definitions) return
  const wanted = new Map(definitions.map(each => [JSON.stringify(each), each]))
  for (const [spec, registered] of [...tools]) {
    if (wanted.has(spec)) continue
    tools.delete(spec)
    await (await registered).dispose()
  }
  for (const [spec, { name, description, parameters }] of wanted) {
    if (!tools.has(spec)) tools.set(spec, $.tool.register({ name, description, inputSchema: parameters, isDeferred: false }))
  }
  await Promise.all(tools.values())
}

async function introduce($) {
  const state = await current($)
  await measure($, state)
  await offer($, (await converse($, state, { event: 'introduce' }, PATIENT_MS))?.tools)
}

/** A new session is announced a moment before the process moves to it. */
async function follow($, id, tries) {
  if (id === await $.session.id()) await introduce($)
  else if (tries) $.clock.after(SWAP_MS, () => follow($, id, tries - 1).catch(ignore))
}

async function checkMail($) {
  if (problem) return
  const mail = (await ask($, { id: `${++asked}`, event: 'mail' }, PATIENT_MS))?.done
  const state = await current($)
  const serve = async event => offer($, (await converse($, state, { event }, PATIENT_MS))?.tools)
  if (mail?.now?.includes(state.id)) await serve('now')
  // One at a time: a second /compact would queue behind the first, and then run as if the user had typed it.
  if (mail?.safe?.includes(state.id)) await (safePoint = safePoint.then(() => idle && state === session && serve('safe')).catch(ignore))
  return mail
}

/** A note rides the next request that Claude Code puts together, so this comes before it does. */
async function beforeRequest($, state, event, conversation) {
  const incoming = { ...event.incoming, unlogged: state.notes.map(({ record }) => record) }
  const done = await converse($, state, { ...event, incoming }, STEP_MS)
  state.intercepts = done?.intercepts ?? state.intercepts
  state.isGuided = done?.tools?.some(({ name }) => name === 'context_notes')
  for (const message of done?.add ?? stillOwed(state, await conversation())) await append($, state, message)
  await offer($, done?.tools)
}

async function beforeStep($, isFirst, calls = []) {
  const state = isFirst ? await current($) : session
  if (!isFirst) noteSent(state)
  else if (state.model !== await $.session.model()) await measure($, state)
  const conversation = async () => state.standing.length ? $.session.messages({ as: 'api' }) : []
  const text = state.isGuided ? JSON.stringify(calls.map(call => call.tool_response)) : ''
  await beforeRequest($, state, { event: 'step', isMidTurn: !isFirst, incoming: { text } }, conversation)
  if (state.copied) forget($, state) // Python may have opened the origin's log in its place
}

/** A request has been made, so the notes that waited for one are on their way to the log. */
function noteSent(state) {
  state.unlogged.push(...state.notes.splice(0).map(({ uuid }) => uuid))
}

/** Of the messages to compact. The conversation also ends on a typed /compact, which is logged only afterwards. */
const recentOf = messages => messages.slice(-RECENT).map(({ handle }) => handle)

/** The log has a compaction only after the next request, so Python is told what it is going to hold. */
async function afterCompaction($, state, before, { messages }, isOurs) {
  const known = new Set(before.map(({ handle }) => handle))
  const written = messages.filter(({ handle }) => !known.has(handle)).map(({ text }) => text)
  const kept = messages.map(({ handle }) => handle).filter(handle => known.has(handle))
  const event = { event: 'compacted', recent: recentOf(before), compaction: { text: written[0] ?? '', kept, isOurs } }
  await beforeRequest($, state, event, () => isOurs ? written : [])
}

async function afterTurn($) {
  await checkMail($)
  await measure($, await current($))
}

async function beat($) {
  await publish($, true)
  if (await checkMail($)) failures = Math.max(0, failures - 1)
}

export function register(on) {
  on('session.start', async ($, e, next) => {
    const started = await next(e)
    isHeadless = !e.isInteractive
    setup = JSON.parse(await $.fs.read(`${$.plugin.root}/ctxtop.json`))
    folder = await mailboxFolder($, await current($))
    $.clock.every(BEAT_MS, () => beat($).catch(ignore))
    await within($, STEP_MS, start($))
    return started
  })

  on('classic.SessionStart', async ($, e, next) => {
    if (e.source === 'fork') forks.add(e.session_id)
    if (folder && e.source !== 'startup' && e.source !== 'compact') follow($, e.session_id, SWAP_TRIES).catch(ignore)
    return next(e)
  })

  on('session.state', ($, e, next) => {
    const wasIdle = idle
    idle = e.status === 'idle'
    if (folder && idle && !wasIdle) afterTurn($).catch(ignore)
    return next(e)
  })

  on('prompt.submit', async ($, e, next) => {
    if (e.turnId) isPromptQueued = true
    else if (folder) await beforeStep($, true).catch(ignore)
    return next(e)
  })

  on('turn.complete', async ($, e, next) => {
    if (session && !e.agentId) {
      noteSent(session)
      if (session.copied) await converse($, session, { event: 'now' }, STEP_MS).catch(ignore)
      session.copied = undefined
      if (isPromptQueued) await beforeStep($, true).catch(ignore)
    }
    return next(e)
  })

  on('turn.start', ($, e, next) => {
    if (!e.agentId) isPromptQueued = false
    return next(e)
  })

  on('classic.PostToolBatch', async ($, e, next) => {
    if (folder && !e.agent_id) await beforeStep($, false, e.tool_calls).catch(ignore)
    return next(e)
  })

  // The log is written a moment later, so Python is told which row to wait for.
  on('session.append', { door: 'compaction' }, ($, e, next) => {
    if (session && !e.agentId) session.unlogged.push(e.uuid)
    return next(e)
  })

  on('session.compact', async ($, e, next) => {
    if (!folder || e.agentId) return next(e)
    const state = await current($)
    if (e.trigger === 'precompute') return state.intercepts ? { skip: 'ctxtop writes the checkpoint' } : next(e)
    const ours = e.trigger === 'manual' ? compaction : undefined
    const event = { event: 'compacting', recent: recentOf(e.messages), trigger: e.trigger === 'auto' ? 'auto' : 'manual' }
    if (!ours) await converse($, state, event, STEP_MS)
    const { checkpoint } = ours ?? event
    const written = checkpoint && replaced(state, e.messages, checkpoint)
    const result = written ?? (ours?.checkpoint ? { skip: 'the window has changed' } : await next(e))
    if (ours) Object.assign(ours, { isDone: !result.skip, error: result.skip })
    if (result.messages) await afterCompaction($, state, e.messages, result, Boolean(written)).catch(ignore)
    return result
  })

  on('tool.call', { tool: /^mcp__ctxtop__/ }, async ($, { tool, tool_use_id, agentId, ...args }) => {
    const main = await current($)
    const log = `${main.log.replace(/\.jsonl$/, '')}/subagents/agent-${agentId}.jsonl`
    const state = agentId ? { id: `agent-${agentId}`, log, settings: {}, unlogged: [], queue: Promise.resolve() } : main
    const done = await within($, TOOL_MS, converse($, state, { event: 'tool', tool: tool.slice('mcp__ctxtop__'.length), args }, PATIENT_MS))
    if (agentId) forget($, state)
    return done?.text === undefined ? { deny: done?.error ?? `ctxtop is not available: ${problem || 'it took too long'}` } : { result: done.text }
  })

  on('session.end', async ($, e, next) => {
    if (folder && e.reason !== 'clear' && e.reason !== 'resume') {
      // The status goes first. While it is there, a request that has vanished counts as cancelled.
      await $.fs.remove(`${folder}/plugin.json`).catch(ignore)
      const names = await $.fs.list(folder).catch(() => [])
      await Promise.allSettled(names.map(({ name }) => $.fs.remove(`${folder}/${name}`)))
      await $.fs.remove(folder).catch(ignore)
    }
    return next(e)
  })
}
