// ctxtop's DSH plugin: a pipe between DSH and a Python child, which makes every decision and writes every text.
// If Python is silent, DSH carries on alone.
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { Child, Mailbox, START_MS, STEP_MS, TOOL_MS, describe, isShown } from './link.mjs'
import { Primitives, isWritable, ourMessage, textBlocks } from './primitives.mjs'

export const name = 'ctxtop'
export const inject = ['agents', 'sessions', 'tokenMeter', 'tools', 'llm']

/** Python's last prepared messages, less those that the model can still see. */
function stillOwed(session, standing) {
  const { nodes } = session.surface
  const records = nodes.map(seq => session.eventAt(seq).data.source?.ctxtop).filter(Boolean)
  return standing.filter(({ message, seq }) => !nodes.includes(seq) && !isShown(message.record, records)).map(({ message }) => message)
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
