// ctxtop's DSH plugin: a pipe between DSH and a Python child, which makes every decision and writes every text.
// What is checked here is only what would make a session unloadable. If Python is silent, DSH carries on alone.
import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { mkdirSync, renameSync, rmSync, watch, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const name = 'ctxtop'
export const inject = ['agents', 'sessions', 'tokenMeter', 'tools', 'llm']

const PROTOCOL = 1
const STEP_MS = 2000
const PING_MS = 5000
const START_MS = 30_000
const TOOL_MS = 120_000
const MODEL_MS = 300_000

const textBlocks = text => [{ type: 'text', text }]
const userMessage = (text, source) => ({ id: randomUUID(), role: 'user', content: textBlocks(text), source })
const ourMessage = ({ text, record }) =>
  userMessage(text, { kind: 'plugin:ctxtop', form: 'notice', summary: 'ctxtop', ctxtop: record })
const describe = error => String(error?.message ?? error)

/** The Python process, restarted with back-off. */
class Child {
  problem = 'starting'
  #waiting = new Map()
  #failures = 0
  #process
  #timer

  constructor(command, folder, changed) {
    Object.assign(this, { command, folder, changed })
    this.started = this.#start()
  }

  async #start() {
    const [program, ...args] = this.command
    let child, pending = '', errors = ''
    try {
      child = this.#process = spawn(program, args, { cwd: join(this.folder, '..'), windowsHide: true })
    } catch (error) {
      return this.#lost(this.#process, `Python could not be started: ${describe(error)}`)
    }
    child.on('error', error => this.#lost(child, `Python could not be started: ${describe(error)}`))
    child.on('close', (code, signal) => this.#lost(child, `Python exited (${signal ?? code}) ${errors.trim().split('\n').at(-1)}`))
    child.unref()
    for (const pipe of child.stdio ?? []) pipe?.on('error', () => {}).unref?.()
    child.stderr?.on('data', data => { errors = (errors + data).slice(-2000) })
    child.stdout?.setEncoding('utf8').on('data', data => {
      const lines = (pending + data).split('\n')
      pending = lines.pop()
      for (const line of lines) {
        try {
          const reply = JSON.parse(line)
          this.#waiting.get(reply.id)?.(reply)
        } catch { /* a stray print */ }
      }
    })
    const reply = await this.ask({ id: randomUUID(), event: 'hello', protocol: PROTOCOL }, START_MS)
    if (reply?.done?.protocol === PROTOCOL) this.#report('')
    else if (reply) this.#lost(child, 'the plugin and ctxtop are different versions; run `ctxtop install` and restart DSH')
  }

  #report(problem) {
    this.problem = problem
    queueMicrotask(this.changed)
  }

  #lost(child, problem) {
    if (child !== this.#process || this.stopped) return
    this.#process = undefined
    child?.kill('SIGKILL')
    for (const settle of [...this.#waiting.values()]) settle()
    this.#report(problem.trim())
    this.#timer = setTimeout(() => this.#start(), Math.min(60_000, 250 * 2 ** this.#failures++)).unref()
  }

  /** Resolves to nothing if Python is gone or late. */
  ask(message, milliseconds) {
    const child = this.#process
    if (!child?.stdin) return Promise.resolve()
    return new Promise(resolve => {
      // An answer that arrived while DSH itself was busy is read before the child is given up on.
      const late = () => this.#waiting.get(message.id) === settle && this.#lost(child, 'Python did not answer in time')
      const timer = setTimeout(() => setImmediate(late), milliseconds)
      if (!message.session) timer.unref()
      const settle = reply => {
        clearTimeout(timer)
        this.#waiting.delete(message.id)
        resolve(reply)
      }
      this.#waiting.set(message.id, settle)
      child.stdin.write(JSON.stringify(message) + '\n')
    })
  }

  provedHealthy() {
    this.#failures = Math.max(0, this.#failures - 1)
  }

  stop() {
    this.stopped = true
    this.problem = 'the plugin was unloaded'
    clearTimeout(this.#timer)
    for (const settle of [...this.#waiting.values()]) settle()
    this.#process?.stdin?.end()
    this.#process = undefined
  }
}

/** Where `seqs` lie on the surface, if replacing exactly them leaves a session that loads and can send. */
function locate(session, seqs) {
  const nodes = session.surface.nodes
  const first = nodes.indexOf(seqs[0])
  if (first < 0 || seqs.some((seq, at) => nodes[first + at] !== seq)) throw new Error('the span is no longer on the surface')
  if (first === 0 && session.eventAt(nodes[0]).type === 'system/message') throw new Error('the span covers the system prompt')
  if (openCalls(session, first) || openCalls(session, first + seqs.length)) throw new Error('the span splits a tool call from its result')
  return first
}

function openCalls(session, count) {
  return session.surface.nodes.slice(0, count).reduce((open, seq) => {
    const { type, data } = session.eventAt(seq)
    if (type === 'assistant/message') return open + data.message.content.filter(block => block.type === 'tool-call').length
    return type === 'tool/result' ? open - 1 : open
  }, 0)
}

function compactionIsOpen(session) {
  for (let seq = session.seq - 1; seq >= 0; seq--) {
    const { type } = session.eventAt(seq)
    if (['compaction/start', 'compaction/end', 'session/end-seed'].includes(type)) return type === 'compaction/start'
  }
  return false
}

/** The primitives, for one agent at one moment. `turn` is undefined where it is not a safe point. */
class Primitives {
  #open
  #call

  constructor(ctx, agent, engine, turn, signal) {
    Object.assign(this, { ctx, agent, session: agent.session, engine, turn, signal })
  }

  #deadline() {
    return AbortSignal.any([AbortSignal.timeout(MODEL_MS), this.signal])
  }

  perform({ op, ...args }) {
    if (op !== 'store' && this.turn === undefined) throw new Error('not at a safe point')
    return this[op](args)
  }

  store({ record }) {
    const message = ourMessage({ text: 'ctxtop record', record })
    this.agent.inject(message)
    this.agent.inbox.remove(message.id)
  }

  append(message) {
    const { nodes } = this.session.surface
    if (!nodes.length || openCalls(this.session, nodes.length)) throw new Error('a message cannot be added here')
    this.session.append('user/message', ourMessage(message), { surfaceOp: 'append' })
  }

  begin({ compactionId, record }) {
    if (this.session.header.version !== 4) throw new Error(`log format ${this.session.header.version} is not supported`)
    if (compactionIsOpen(this.session)) throw new Error('another compaction is running')
    this.#open = this.session.append('compaction/start', { compactionId, turn: this.turn, ctxtop: record })
    this.#call = undefined
  }

  /** Runs at the end of every conversation: a transaction still open at the end of a turn ruins the log. */
  close({ error }) {
    if (!this.#open) return
    const { compactionId, turn } = this.#open.data
    this.#open = undefined
    this.session.append('compaction/end', { compactionId, turn, ...(error && { error }) })
  }

  commit({ seqs, text, record, provider, model }) {
    const { session } = this
    const { compactionId } = this.#open.data
    const first = locate(session, seqs)
    const priced = this.ctx.tokenMeter.measure(session).nodes.slice(first, first + seqs.length)
    const summary = session.append('compaction/summary', {
      compactionId,
      summary: textBlocks(text),
      shadowedRange: { start: seqs[0], end: seqs.at(-1) },
      shadowedSeqs: seqs,
      shadowedTokenCount: priced.reduce((sum, node) => sum + node.heuristicTokens, 0),
      ...(provider ? { provider, model } : this.#call),
    })
    session.append('user/message', userMessage(text, { kind: 'compact-checkpoint', compactionId, ctxtop: record }), {
      surfaceOp: { op: 'replace', startSeq: seqs[0], endSeq: seqs.at(-1) },
      sourceEventSeqs: [this.#open.seq, summary.seq, ...seqs],
    })
    this.close({})
  }

  shorten({ seq, text }) {
    const { type, data } = this.session.eventAt(seq)
    if (this.turn === null || type !== 'tool/result' || !this.session.surface.nodes.includes(seq)) throw new Error('cannot shorten that')
    const shadowedTokenCount = this.ctx.tokenMeter.estimateMessage(data.message)
    this.session.append('compaction/prune', { shadowedRange: { start: seq, end: seq }, shadowedSeqs: [seq], shadowedTokenCount })
    this.session.append('tool/result', { ...data, message: { ...data.message, content: textBlocks(text) } }, {
      surfaceOp: { op: 'replace', startSeq: seq, endSeq: seq },
      sourceEventSeqs: [seq],
    })
  }

  async askModel({ prompt, options }) {
    const { session } = this
    const { config, tools } = session.requestHeader()
    const route = { ...config, ...options }
    const messages = [...session.deriveMessages(), userMessage(prompt, { kind: 'plugin:ctxtop' })]
    const request = { ...route, tools, messages, toolHistory: session.toolHistory(), sessionId: session.id, purpose: 'compaction' }
    let text = '', reason, usage
    for await (const chunk of this.ctx.llm.stream({ ...request, signal: this.#deadline() })) {
      if (chunk.type === 'text-delta') text += chunk.text
      if (chunk.type === 'usage') usage = chunk.usage
      if (chunk.type === 'finish') reason = chunk.reason
    }
    if (reason?.kind !== 'stop') throw new Error(reason?.failure?.message ?? `the reply ended with ${reason?.kind}`)
    this.#call = { provider: route.provider, model: route.model, llmStreamCall: true, rawOutput: textBlocks(text), ...(usage && { usage }) }
    return text
  }

  async summarise({ seqs }) {
    const { session } = this
    const head = session.surface.nodes.slice(0, Math.min(1, locate(session, seqs)))
    const messages = [...head, ...seqs].map(seq => session.deriveEventMessage(session.eventAt(seq))).filter(Boolean)
    const input = { tools: session.requestHeader()?.tools, messages }
    const { summary, ...call } = await this.engine.summarize(input, this.agent, this.#deadline())
    this.#call = call
    return summary.map(block => block.text).join('\n')
  }

  async compact({ seqs }) {
    locate(this.session, seqs)
    if (this.turn !== null) return void await this.engine.compactRegion(seqs[0], seqs.at(-1), this.agent, this.#deadline())
    // compactNow asks for maintenance, which this conversation already holds.
    const holder = Object.create(this.agent, { runMaintenance: { value: job => job(this.signal) } })
    await this.engine.compactNow(holder, this.#deadline()).catch(error => { throw error.cause ?? error })
  }
}

export function apply(ctx, config) {
  const folder = join(fileURLToPath(new URL('.', import.meta.url)), 'run', String(process.pid))
  const states = new Map()
  const unwrappers = new Map()
  const engineOf = agent => ctx.get('agentPresets')?.serviceFor(agent, 'compaction') ?? ctx.get('compaction')
  const logOf = agent => ctx.get('sessionPersistence')?.locate?.(agent.session.header)?.path
  const guarded = async work => {
    try {
      return await work()
    } catch (error) {
      ctx.logger.warn(`ctxtop: ${describe(error)}`)
    }
  }

  rmSync(folder, { recursive: true, force: true })
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  const command = [config.python, '-P', '-m', 'ctxtop.engine.hosts.dsh.child', folder, config.config]
  const child = new Child(command, folder, () => guarded(() => {
    publish()
    if (!child.problem) return Promise.all([...[...states.keys()].map(introduce), checkMail()])
  }))

  function publish() {
    if (child.stopped) return
    const sessions = Object.fromEntries([...states].map(([agent, state]) => [agent.id, {
      log: logOf(agent) ?? '', policy: state.policy, toolNames: state.names,
    }]))
    const status = JSON.stringify({ protocol: PROTOCOL, problem: child.problem, sessions })
    if (status === publish.last) return
    writeFileSync(join(folder, '.plugin.tmp'), status, { mode: 0o600 })
    renameSync(join(folder, '.plugin.tmp'), join(folder, 'plugin.json'))
    publish.last = status
  }

  function stateOf(agent) {
    if (!states.has(agent)) states.set(agent, { tools: new Map(), names: {}, queue: Promise.resolve() })
    return states.get(agent)
  }

  /** Tell Python of an event and do what it asks until it is done. One conversation an agent at a time. */
  function converse(agent, event, { turn, signal, patience = { left: STEP_MS } } = {}) {
    const state = stateOf(agent)
    const result = state.queue.then(async () => {
      if (child.problem) return
      const { session } = agent
      const engine = engineOf(agent)
      const primitives = new Primitives(ctx, agent, engine, turn, signal)
      const route = session.requestHeader()?.config ?? agent.options
      const special = engine?.config?.modelPolicies?.find(each => each.provider === route.provider && each.model === route.model)
      state.policy = engine?.config ? { ...engine.config, ...special, modelPolicies: undefined } : { auto: false }
      const id = randomUUID()
      let message = { id, ...event, session: agent.id, log: logOf(agent), turn, policy: state.policy, toolNames: state.names }
      try {
        if (event.event !== 'agent') await ctx.sessions.flush(session)
        while (true) {
          const asked = performance.now()
          const reply = await child.ask(message, Math.max(patience.left, 50))
          patience.left -= performance.now() - asked
          if (!reply?.action) return reply?.done
          message = { id, event: 'outcome', session: agent.id }
          try {
            if (reply.action.op !== 'close') signal?.throwIfAborted()
            message.value = await primitives.perform(reply.action)
          } catch (error) {
            message.error = describe(error)
            if (reply.action.op === 'commit') primitives.close({ error: message.error })
          }
          await ctx.sessions.flush(session).catch(error => { message.error = describe(error) })
        }
      } finally {
        primitives.close({ error: signal?.aborted ? 'the turn was cancelled' : child.problem || 'ctxtop did not finish it' })
      }
    })
    state.queue = result.catch(() => {})
    return result
  }

  /** Register exactly these tools. One whose name another plugin has goes by `ctxtop_<name>`. */
  function offer(agent, definitions) {
    const state = stateOf(agent)
    const wanted = new Map(definitions.map(definition => {
      const taken = state.tools.has(definition.name) ? ctx.tools.get(definition.name) : ctx.tools.get(definition.name, agent)
      return [taken ? `ctxtop_${definition.name}` : definition.name, definition]
    }))
    for (const [name, { spec, dispose }] of state.tools) {
      if (JSON.stringify(wanted.get(name)) === spec) continue
      dispose()
      state.tools.delete(name)
    }
    state.names = Object.fromEntries([...wanted].filter(([name, own]) => name !== own.name).map(([name, own]) => [own.name, name]))
    for (const [name, definition] of wanted) {
      if (state.tools.has(name)) continue
      const execute = async args => {
        const done = await converse(agent, { event: 'tool', tool: definition.name, args }, { patience: { left: TOOL_MS } })
        if (done?.text === undefined) throw new Error(done?.error ?? `ctxtop is not available: ${child.problem}`)
        return done.text
      }
      const output = { schema: { type: 'string' }, render: (_, text) => textBlocks(text) }
      state.tools.set(name, { spec: JSON.stringify(definition), dispose: agent.ctx.tools.register({ ...definition, name, output, execute }) })
    }
  }

  function obey(agent, done) {
    if (!states.has(agent) || child.stopped) return
    if (done?.tools) offer(agent, done.tools)
    publish()
  }

  const introduce = async agent => obey(agent, await converse(agent, { event: 'agent' }))

  function holdOffWhenTold(engine) {
    if (!engine || unwrappers.has(engine)) return
    const original = engine.compactIfNeeded
    engine.compactIfNeeded = function (agent, trigger, signal) {
      return trigger === 'pressure' && states.get(agent)?.hold ? Promise.resolve(null) : original.call(this, agent, trigger, signal)
    }
    unwrappers.set(engine, () => { engine.compactIfNeeded = original })
  }

  /** Before an agent's first request, the log does not say how large its window is. */
  async function unloggedLimits({ session, options }, signal) {
    if (session.requestContext() || !options.model) return
    const info = await ctx.llm.resolveModelInfo(options.provider, options.model, signal)
    return { window: info.context?.contextWindow, output: options.maxTokens ?? info.defaultMaxTokens }
  }

  async function serveWhenIdle(agent) {
    const state = stateOf(agent)
    if (state.wanted) return
    state.wanted = true
    while (state.wanted && states.has(agent) && !child.stopped) {
      await agent.whenIdle()
      if (!state.wanted || !states.has(agent) || agent.status !== 'idle') continue
      state.wanted = false
      await agent.runMaintenance(signal => converse(agent, { event: 'safe' }, { turn: null, signal }))
    }
  }

  async function checkMail() {
    if (child.problem) return
    const mail = (await child.ask({ id: randomUUID(), event: 'mail' }, PING_MS))?.done
    for (const agent of states.keys()) {
      if (mail?.now?.includes(agent.id)) void guarded(async () => obey(agent, await converse(agent, { event: 'now' })))
      if (mail?.safe?.includes(agent.id)) void guarded(() => serveWhenIdle(agent))
    }
    return mail
  }

  const created = ({ agent }) => guarded(async () => {
    stateOf(agent)
    let timer
    await Promise.race([child.started, new Promise(resolve => { timer = setTimeout(resolve, STEP_MS) })])
    clearTimeout(timer)
    child.started = undefined
    await introduce(agent)
  })
  // Listen last, so that other plugins have registered their tools and ours can step aside.
  let stopListening = ctx.on('agent/created', created)
  ctx.on('session/created', () => {
    stopListening()
    stopListening = ctx.on('agent/created', created)
  })

  ctx.on('agent/disposed', ({ agent }) => {
    states.delete(agent)
    void guarded(() => {
      publish()
      if (!child.problem) return child.ask({ id: randomUUID(), event: 'gone', gone: agent.id }, PING_MS)
    })
  })

  ctx.on('agent/pre-step', async ({ agent, turn, step, signal, messages }, next) => {
    const state = stateOf(agent)
    const moment = { turn, signal, patience: { left: STEP_MS } }
    const incoming = { text: messages.flatMap(message => message.content.map(block => block.text ?? '')).join('\n') }
    let done = await guarded(async () => {
      holdOffWhenTold(engineOf(agent))
      Object.assign(incoming, await guarded(() => unloggedLimits(agent, signal)))
      return converse(agent, { event: 'step', incoming }, moment)
    })
    await guarded(() => obey(agent, done))
    const generation = agent.session.surface.replaceGeneration
    state.hold = Boolean(done?.hold)
    const decision = await next()
    state.hold = false
    // With nothing else to send, a message of ours would cause a model call.
    if (decision.kind !== 'enter' || (!decision.messages.length && (step === 1 || messages.length))) return decision
    if (agent.session.surface.replaceGeneration !== generation) {
      done = await guarded(() => converse(agent, { event: 'compacted', incoming }, moment))
    }
    return done?.add?.length ? { ...decision, messages: [...done.add.map(ourMessage), ...decision.messages] } : decision
  }, { prepend: true })

  // The last safe point of a turn. Under `headless` there is no idle time after it.
  ctx.on('agent/turn-stopping', async ({ agent, turn, signal }) => {
    if (states.get(agent)?.wanted) await guarded(() => converse(agent, { event: 'safe' }, { turn, signal }))
  })

  // A retry skips pre-step, so what Python adds is appended here.
  ctx.on('agent/request-error', async ({ agent, turn, signal, failure }, next) => {
    const moment = { turn, signal, patience: { left: STEP_MS } }
    const generation = agent.session.surface.replaceGeneration
    const ours = await guarded(() => converse(agent, { event: 'error', code: failure.code }, moment))
    const action = ours?.retry ? { kind: 'retry' } : await next()
    if (action?.kind === 'retry' && agent.session.surface.replaceGeneration !== generation) {
      await guarded(() => converse(agent, { event: 'retry' }, moment))
    }
    return action
  }, { prepend: true })

  ctx.effect(() => {
    let watcher
    void guarded(() => {
      watcher = watch(folder, { persistent: false }, (_, file) => file?.endsWith('.queued') && guarded(checkMail))
      watcher.on('error', () => {})
    })
    const ping = setInterval(() => guarded(async () => await checkMail() && child.provedHealthy()), PING_MS).unref()
    for (const agent of ctx.agents.list()) stateOf(agent)
    void guarded(publish)
    return () => {
      clearInterval(ping)
      watcher?.close()
      child.stop()
      for (const unwrap of unwrappers.values()) unwrap()
      for (const state of states.values()) for (const tool of state.tools.values()) void guarded(tool.dispose)
      states.clear()
      void guarded(() => rmSync(folder, { recursive: true, force: true }))
    }
  })
}
