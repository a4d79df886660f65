// ctxtop's DSH plugin: a pipe between DSH and a Python child, which makes every decision and writes every text.
// What is checked here is only what would make a session unloadable. If Python is silent, DSH carries on alone.
import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { Child, MODEL_MS, Mailbox, START_MS, STEP_MS, TOOL_MS, describe, isShown } from './link.mjs'

export const name = 'ctxtop'
export const inject = ['agents', 'sessions', 'tokenMeter', 'tools', 'llm']

const textBlocks = text => [{ type: 'text', text }]
const userMessage = (text, source) => ({ id: randomUUID(), role: 'user', content: textBlocks(text), source })
const ourMessage = ({ text, record, media = [] }) => ({
  ...userMessage(text, { kind: 'plugin:ctxtop', form: 'notice', summary: 'ctxtop', ctxtop: record }),
  content: [...textBlocks(text), ...media],
})
// A log of an older format would never migrate with a message of ours in it.
const CHECKPOINT_SOURCES = { 3: { kind: 'plugin', plugin: 'compact' }, 4: { kind: 'compact-checkpoint' } }
const isWritable = session => session.header.version in CHECKPOINT_SOURCES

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

/** Python's last prepared messages, less those that the model can still see. */
function stillOwed(session, standing) {
  const { nodes } = session.surface
  const records = nodes.map(seq => session.eventAt(seq).data.source?.ctxtop).filter(Boolean)
  return standing.filter(({ message, seq }) => !nodes.includes(seq) && !isShown(message.record, records)).map(({ message }) => message)
}

/** The primitives, for one agent at one moment. `turn` is undefined where it is not a safe point. */
class Primitives {
  #open
  #call

  constructor(ctx, agent, engine, { turn, signal, sourceCommandId }) {
    Object.assign(this, { ctx, agent, session: agent.session, engine, turn, signal, command: sourceCommandId && { sourceCommandId } })
  }

  #deadline() {
    return AbortSignal.any([AbortSignal.timeout(MODEL_MS), this.signal])
  }

  perform({ op, ...args }) {
    if (!isWritable(this.session)) throw new Error(`log format ${this.session.header.version} is only read`)
    if (op !== 'store' && this.turn === undefined) throw new Error('not at a safe point')
    return this[op](args)
  }

  store({ record }) {
    const message = ourMessage({ text: 'ctxtop record', record })
    this.agent.inject(message)
    this.agent.inbox.remove(message.id)
  }

  append({ message }) {
    const { nodes } = this.session.surface
    if (!nodes.length || openCalls(this.session, nodes.length)) throw new Error('a message cannot be added here')
    this.session.append('user/message', ourMessage(message), { surfaceOp: 'append' })
  }

  begin({ compactionId, record }) {
    if (compactionIsOpen(this.session)) throw new Error('another compaction is running')
    this.#open = this.session.append('compaction/start', { compactionId, ...this.command, turn: this.turn, ctxtop: record })
    this.#call = undefined
  }

  /** Runs at the end of every conversation: a transaction still open at the end of a turn ruins the log. */
  close({ error }) {
    if (!this.#open) return
    const { compactionId, turn } = this.#open.data
    this.#open = undefined
    this.session.append('compaction/end', { compactionId, ...this.command, turn, ...(error && { error }) })
  }

  commit({ seqs, text, record, route }) {
    const { session } = this
    const { compactionId } = this.#open.data
    const first = locate(session, seqs)
    const priced = this.ctx.tokenMeter.measure(session).nodes.slice(first, first + seqs.length)
    const summary = session.append('compaction/summary', {
      compactionId,
      ...this.command,
      summary: textBlocks(text),
      shadowedRange: { start: seqs[0], end: seqs.at(-1) },
      shadowedSeqs: seqs,
      shadowedTokenCount: priced.reduce((sum, node) => sum + node.heuristicTokens, 0),
      ...(route ? { provider: route[0], model: route[1] } : this.#call),
    })
    const source = { ...CHECKPOINT_SOURCES[session.header.version], compactionId, ...this.command, ctxtop: record }
    session.append('user/message', userMessage(text, source), {
      surfaceOp: { op: 'replace', startSeq: seqs[0], endSeq: seqs.at(-1) },
      sourceEventSeqs: [this.#open.seq, summary.seq, ...seqs],
    })
    this.committed = { ...summary.data, startSeq: this.#open.seq, summarySeq: summary.seq, endSeq: session.seq }
    this.close({})
  }

  edit({ seq, text, earlier }) {
    const { type, data } = this.session.eventAt(seq)
    if (this.turn === null || type !== 'tool/result' || !this.session.surface.nodes.includes(seq)) throw new Error('cannot change that result now')
    const shadowedTokenCount = this.ctx.tokenMeter.estimateMessage(data.message)
    this.session.append('compaction/prune', { shadowedRange: { start: seq, end: seq }, shadowedSeqs: [seq], shadowedTokenCount })
    const [wrapper] = data.message.content
    const written = wrapper?.type === 'tool-result' ? [{ ...wrapper, content: textBlocks(text) }] : textBlocks(text)
    const content = earlier === undefined ? written : this.session.eventAt(earlier).data.message.content
    this.session.append('tool/result', { ...data, message: { ...data.message, content } }, {
      surfaceOp: { op: 'replace', startSeq: seq, endSeq: seq },
      sourceEventSeqs: [seq],
    })
  }

  async askModel({ prompt, options }) {
    const { session } = this
    const { config, tools } = session.requestHeader()
    const route = { ...config, ...options }
    const messages = [...session.deriveMessages(), userMessage(prompt, { kind: 'plugin:ctxtop' })]
    const request = { ...route, tools, messages, toolHistory: session.toolHistory?.(), sessionId: session.id, purpose: 'compaction' }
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

  let mailbox
  try {
    mailbox = new Mailbox(join(fileURLToPath(new URL('.', import.meta.url)), 'run'))
  } catch (error) {
    return ctx.logger.warn(`ctxtop: ${describe(error)}`)
  }
  const { folder } = mailbox
  const command = [config.python, '-P', '-m', 'ctxtop.engine.hosts.dsh.child', folder, config.config]
  const child = new Child(command, folder, () => guarded(() => {
    publish()
    if (!child.problem) return Promise.all([...[...states.keys()].map(introduce), checkMail()])
  }))

  function publish() {
    if (child.stopped) return
    const sessions = Object.fromEntries([...states].map(([agent, state]) => [agent.id, {
      log: logOf(agent) ?? '', settings: state.settings ?? { format: agent.session.header.version }, toolNames: state.names,
    }]))
    mailbox.publish(child.problem, sessions)
  }

  function stateOf(agent) {
    if (!states.has(agent)) states.set(agent, { tools: new Map(), names: {}, standing: [], queue: Promise.resolve() })
    return states.get(agent)
  }

  /** Tell Python of an event and do what it asks until it is done. One conversation an agent at a time. */
  function converse(agent, event, moment = {}) {
    const { turn, signal, patience = { left: STEP_MS } } = moment
    const state = stateOf(agent)
    const result = state.queue.then(async () => {
      if (child.problem) return
      const { session } = agent
      const engine = engineOf(agent)
      const primitives = new Primitives(ctx, agent, engine, moment)
      const route = session.requestHeader()?.config ?? agent.options
      const special = engine?.config?.modelPolicies?.find(each => each.provider === route.provider && each.model === route.model)
      const policy = engine?.config ? { ...engine.config, ...special, modelPolicies: undefined } : { auto: false }
      state.settings = { format: session.header.version, policy }
      const message = { ...event, session: agent.id, log: logOf(agent), turn, settings: state.settings, toolNames: state.names }
      const perform = async action => {
        try {
          if (action.op !== 'close') signal?.throwIfAborted()
          return await primitives.perform(action)
        } catch (error) {
          if (action.op === 'commit') primitives.close({ error: describe(error) })
          throw error
        } finally {
          await ctx.sessions.flush(session)
        }
      }
      try {
        if (event.event !== 'introduce') await ctx.sessions.flush(session)
        const done = await child.converse(message, patience, perform)
        state.standing = done?.standing ?? state.standing
        return done && { ...done, committed: primitives.committed }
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

  async function introduce(agent) {
    wrapEngine(engineOf(agent))
    obey(agent, await converse(agent, { event: 'introduce' }))
  }

  /** What is to ride on the next request: Python's answer or, if it gave none, what it last prepared. */
  function additions(agent, done) {
    return isWritable(agent.session) ? done?.add ?? stillOwed(agent.session, stateOf(agent).standing) : []
  }

  /** Python can hold DSH's automatic compaction off, and answer its /compact. */
  function wrapEngine(engine) {
    if (!engine?.compactNow || unwrappers.has(engine)) return
    const { compactIfNeeded, compactNow } = engine
    engine.compactIfNeeded = function (agent, trigger, signal) {
      return trigger === 'pressure' && states.get(agent)?.hold ? Promise.resolve(null) : compactIfNeeded.call(this, agent, trigger, signal)
    }
    engine.compactNow = async function (agent, signal, sourceCommandId) {
      const done = states.has(agent) && agent.status === 'idle' && await guarded(() => agent.runMaintenance(cancelled => {
        const moment = { turn: null, signal: AbortSignal.any([signal, cancelled]), sourceCommandId, patience: { left: START_MS } }
        return converse(agent, { event: 'compacting' }, moment)
      }))
      return done?.handled || done?.committed ? done.committed ?? null : compactNow.call(this, agent, signal, sourceCommandId)
    }
    unwrappers.set(engine, () => Object.assign(engine, { compactIfNeeded, compactNow }))
  }

  // The log learns a model's window only with the first request to it. The prompt's variables name it sooner.
  ctx.on('system-prompt/assemble', async (_, context, next) => {
    const assembled = await next()
    if (states.has(context?.agent)) states.get(context.agent).route = assembled.variables
    return assembled
  }, { prepend: true })

  async function unloggedLimits(agent, signal) {
    const state = stateOf(agent)
    const { provider, model } = state.route ?? agent.options
    if (!model || state.requested === `${provider}/${model}`) return
    state.requested = `${provider}/${model}`
    const info = await ctx.llm.resolveModelInfo(provider, model, signal)
    return { window: info.context?.contextWindow, output: agent.options.maxTokens ?? info.defaultMaxTokens }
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
    const mail = await child.mail()
    for (const agent of states.keys()) {
      if (mail?.now?.includes(agent.id)) void guarded(async () => obey(agent, await converse(agent, { event: 'now' })))
      if (mail?.safe?.includes(agent.id)) void guarded(() => serveWhenIdle(agent))
    }
    return mail
  }

  const created = ({ agent }) => guarded(async () => {
    stateOf(agent)
    await child.awaitStart({ left: STEP_MS })
    await introduce(agent)
    // A fork takes over its parent's pins as soon as it has a log.
    if (agent.session.header.isSeeded) setImmediate(() => guarded(() => states.has(agent) && converse(agent, { event: 'now' })))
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
      return child.forget(agent.id)
    })
  })

  ctx.on('agent/pre-step', async ({ agent, turn, step, signal, messages }, next) => {
    const state = stateOf(agent)
    const moment = { turn, signal, patience: { left: STEP_MS } }
    const incoming = { text: messages.flatMap(message => message.content.map(block => block.text ?? '')).join('\n') }
    let done = await guarded(async () => {
      wrapEngine(engineOf(agent))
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
    const added = await guarded(() => additions(agent, done).map(ourMessage))
    return added?.length ? { ...decision, messages: [...added, ...decision.messages] } : decision
  }, { prepend: true })

  // The last safe point of a turn. Under `headless` there is no idle time after it.
  ctx.on('agent/turn-stopping', async ({ agent, turn, signal }) => {
    await guarded(() => states.has(agent) && mailbox.hasMail() && converse(agent, { event: 'safe' }, { turn, signal }))
  })

  // A retry skips pre-step, so what Python adds is appended here.
  ctx.on('agent/request-error', async ({ agent, turn, signal, failure }, next) => {
    const moment = { turn, signal, patience: { left: STEP_MS } }
    const generation = agent.session.surface.replaceGeneration
    const ours = failure.code === 'CONTEXT_WINDOW_EXCEEDED' && await guarded(() => converse(agent, { event: 'overflow' }, moment))
    const action = ours?.handled ? { kind: 'retry' } : await next()
    if (action?.kind === 'retry' && agent.session.surface.replaceGeneration !== generation) {
      const done = await guarded(() => converse(agent, { event: 'retry' }, moment))
      const primitives = new Primitives(ctx, agent, undefined, moment)
      await guarded(() => additions(agent, done).forEach(message => primitives.append({ message })))
    }
    return action
  }, { prepend: true })

  ctx.effect(() => {
    mailbox.open(child, checkMail, guarded)
    for (const agent of ctx.agents.list()) stateOf(agent)
    void guarded(publish)
    return () => {
      child.stop()
      for (const unwrap of unwrappers.values()) unwrap()
      for (const state of states.values()) for (const tool of state.tools.values()) void guarded(tool.dispose)
      states.clear()
      void guarded(() => mailbox.close())
    }
  })
}
