// One session of pi or omp: which of the host's events Python hears of, and how its answers reach the model.
import { randomUUID } from 'node:crypto'
import { STEP_MS, TOOL_MS, isShown } from './link.mjs'
import { KEY, Primitives, pause, textBlocks, until } from './primitives.mjs'

const LOG_MS = 100

/** A fault of ours must not stop the host, and anything printed would land in its screen. */
export async function guarded(work) {
  try {
    return await work()
  } catch { /* the status file and the log say what was not done */ }
}

export class Agent {
  /** Our messages that are not in the log yet, by their record. Until they are, each request gets them from here. */
  unlogged = new Map()
  /** The same for new contents of results, by the id of their entry. */
  edits = new Map()
  /** What the host has put to its user and had no answer to. */
  questions = new Set()
  queue = Promise.resolve()
  standing = []
  toolNames = {}

  constructor(parts) {
    Object.assign(this, parts)
    this.log = this.ctx.sessionManager
    this.id = this.log.getSessionId()
  }

  /** omp gives a session's log to the next one some time before it says so. */
  get closed() {
    return this.left || this.log.getSessionId() !== this.id
  }

  status() {
    const { provider, id: model, contextWindow: window } = this.ctx.model ?? {}
    const version = this.omp ? { version: this.api.pi?.VERSION } : { boundaries: 'buildSessionProjection' in this.log }
    const settings = { ...version, provider, model, window, compaction: this.omp || !this.api.getSettings ? undefined : this.api.getSettings().compaction ?? {} }
    const unlogged = [...this.unlogged.values()].map(({ message }) => message.details[KEY])
    return { log: this.log.getSessionFile() ?? '', settings, toolNames: this.toolNames, unlogged, waiting: this.questions.size > 0 }
  }

  /** Tell Python of an event and do what it asks until it is done. One conversation at a time. It never throws. */
  converse(event, { slot, patience = { left: STEP_MS }, anew } = {}) {
    return this.queue = this.queue.then(() => guarded(async () => {
      if (this.closed) return
      const { child } = this.pipe
      const primitives = new Primitives(this, slot)
      // The log shows a move in the tree only with its next row.
      if (this.moved) this.api.appendEntry(KEY, {})
      this.moved = false
      this.#forgetLogged()
      const moment = slot ? 'slot' : this.ctx.isIdle() ? 'idle' : 'busy'
      const status = this.status()
      const message = { ...event, ...status, incoming: { ...event.incoming, unlogged: status.unlogged }, session: this.id, moment }
      const done = child.problem ? undefined : await child.converse(message, patience, action => primitives.perform(action))
      primitives.slot?.resolve()
      if (this.closed) return
      this.standing = done?.standing ?? this.standing
      this.intercepts = done?.intercepts ?? this.intercepts
      if (this.intercepts) this.listenLate.compaction()
      if (anew) this.offered = undefined
      if (done?.tools) this.#offer(done.tools)
      if (event.event === 'step' || event.event === 'compacted') for (const each of done?.add ?? this.#stillOwed()) this.add(each)
      this.pipe.publish()
      return done
    }))
  }

  /** A conversation in a hook that can return a checkpoint. Resolves to that as soon as there is one: Python waits to see it logged. */
  #converseInSlot(event) {
    const slot = Promise.withResolvers()
    void this.converse(event, { slot }).then(() => slot.resolve())
    return slot.promise
  }

  introduce() {
    return this.converse({ event: 'introduce' })
  }

  /** Offer exactly these tools. One whose name the host or another extension has goes by `ctxtop_<name>`. */
  #offer(definitions) {
    const { api, tools } = this
    const offered = JSON.stringify(definitions)
    if (offered === this.offered) return
    this.offered = offered
    const taken = api.getAllTools().map(tool => tool.name ?? tool).filter(name => !tools.has(name))
    const wanted = new Map(definitions.map(each => [taken.includes(each.name) ? `${KEY}_${each.name}` : each.name, each]))
    this.toolNames = Object.fromEntries([...wanted].filter(([name, own]) => name !== own.name).map(([name, own]) => [own.name, name]))
    const changed = [...tools].filter(([name, active]) => active !== wanted.has(name)).map(([name]) => name)
    for (const [name, definition] of wanted) {
      const execute = (_, args, signal) => this.current().#call(definition.name, args, signal)
      api.registerTool({ ...definition, name, label: name, loadMode: 'essential', execute })
    }
    for (const name of [...tools.keys(), ...wanted.keys()]) tools.set(name, wanted.has(name))
    // A tool cannot be unregistered.
    const active = [...api.getActiveTools().filter(name => !changed.includes(name)), ...changed.filter(name => wanted.has(name))]
    if (changed.length) void guarded(() => api.setActiveTools(active))
  }

  async #call(tool, args, signal) {
    const cancelled = new Promise(resolve => signal?.addEventListener('abort', () => resolve({ error: 'cancelled' }), { once: true }))
    const done = await Promise.race([this.converse({ event: 'tool', tool, args }, { patience: { left: TOOL_MS } }), cancelled])
    if (done?.text === undefined) throw new Error(done?.error ?? `ctxtop is not available: ${this.pipe.child.problem}`)
    return { content: textBlocks(done.text), details: {} }
  }

  // Messages

  add({ text, record }) {
    const details = { [KEY]: record, id: randomUUID(), after: this.log.getLeafId() }
    const message = { customType: KEY, content: text, display: false, details }
    if (!this.unlogged.has(JSON.stringify(record))) this.unlogged.set(JSON.stringify(record), { message })
    if (this.omp) this.listenLate.calls()
  }

  isLogged(id) {
    return this.log.getEntries().findLast(entry => entry.details?.id === id)
  }

  #forgetLogged() {
    for (const [key, { message }] of this.unlogged) if (this.isLogged(message.details.id)) this.unlogged.delete(key)
  }

  /** The messages that the host has not been given yet. */
  #take() {
    const waiting = [...this.unlogged.values()].filter(each => !each.given)
    for (const each of waiting) each.given = true
    return waiting.map(({ message }) => message)
  }

  #send(options) {
    if (this.closed || this.leaving) return
    for (const message of this.#take()) this.api.sendMessage(message, options)
  }

  /** While the host is idle. It starts no turn. */
  async logMessages() {
    this.#forgetLogged()
    for (const each of this.unlogged.values()) each.given = false // a turn that is cancelled may empty the host's queues
    this.#send(this.omp ? { deliverAs: 'nextTurn' } : { triggerTurn: false })
    await pause(0)
    this.#forgetLogged()
    this.pipe.publish()
  }

  /** Python's last prepared messages, less those that the model can still see. */
  #stillOwed() {
    const branch = this.standing.length ? this.log.getBranch() : []
    const at = branch.findLastIndex(entry => entry.type === 'compaction')
    const kept = branch.findIndex(entry => entry.id === branch[at]?.firstKeptEntryId)
    const visible = [...branch.slice(Math.max(0, kept < 0 ? at : kept)).filter(entry => entry.type === 'custom_message'), branch[at]]
    const records = [...visible.map(entry => entry?.details?.[KEY]), ...this.status().unlogged].filter(Boolean)
    return this.standing.map(({ message }) => message).filter(({ record }) => !isShown(record, records))
  }

  // The host's events

  async beforeRun({ prompt }) {
    const patience = { left: STEP_MS }
    await this.pipe.child.awaitStart(patience)
    const anew = this.omp && !this.hasRun // omp waits only for tools that are registered inside a hook
    this.hasRun = true
    if (this.omp) this.listenLate.approvals()
    this.leaving = false // another extension may have called the switch off
    this.prepared = !this.omp // omp may yet compact, or drop the prompt
    await this.converse(this.prepared ? { event: 'step', incoming: { text: prompt } } : { event: 'introduce' }, { patience, anew })
    if (this.prepared) this.#send({ triggerTurn: false })
  }

  /** The last word on each request, whatever happened before it. */
  async beforeRequest({ messages }) {
    if (this.omp) await this.#awaitLog(messages)
    await (this.prepared ? this.queue : this.converse({ event: 'step' }))
    this.prepared = false
    this.#forgetLogged()
    this.pipe.publish()
    const missing = [...this.unlogged.values()].filter(({ message }) => !messages.some(each => each.details?.id === message.details.id))
    if (!missing.length && !this.edits.size) return
    const results = [...this.edits].map(([id, content]) => ({ ...this.log.getEntry(id).message, content }))
    const edited = message => results.find(each => each.toolCallId === message.toolCallId && each.timestamp === message.timestamp) ?? message
    return { messages: [...messages.map(edited), ...missing.map(({ message }) => ({ ...message, role: 'custom', timestamp: Date.now() }))] }
  }

  /** omp logs a result a moment after the agent has it. A prompt or an aside it logs only once the request is made. */
  async #awaitLog(messages) {
    const last = messages.findLast(each => each.role !== 'custom')
    if (last?.role === 'toolResult') await until(() => this.log.getEntries().findLast(({ message }) => message?.toolCallId === last.toolCallId), LOG_MS)
  }

  /** omp only. After a last reply an aside would cause one more request, but after a call there is one anyway. */
  beforeCall({ toolName }) {
    if (toolName !== 'yield') this.#send({ deliverAs: 'aside' })
  }

  /** pi only. What is returned is logged before the next step. */
  async afterStep({ entries, toolResults, outcome }) {
    if (!entries) return
    this.continuing = this.prepared = outcome === 'completed' && toolResults.length > 0
    const checkpoint = outcome === 'completed' && await this.#converseInSlot({ event: this.continuing ? 'step' : 'safe' })
    const edits = [...this.edits].map(([targetId, content]) => ({ type: 'context_edit', targetId, replacement: { content } }))
    this.edits.clear()
    const ours = [...edits, ...this.#take().map(message => ({ type: 'custom_message', ...message }))]
    if (checkpoint) ours.push({ type: 'compaction', ...checkpoint })
    return ours.length ? { entries: [...entries, ...ours] } : undefined
  }

  async beforeCompaction({ preparation, customInstructions, signal, reason = this.compactionReason ?? 'manual' }) {
    const trigger = { manual: 'manual', overflow: 'overflow' }[reason] ?? 'auto'
    const { asked } = this
    this.compactionSignal = signal
    const checkpoint = await (asked ? asked() : this.intercepts && !customInstructions && this.#converseInSlot({ event: 'compacting', trigger }))
    this.compactionSignal = undefined
    if (checkpoint?.cancel) return checkpoint
    return checkpoint ? { compaction: { ...checkpoint, tokensBefore: preparation.tokensBefore } } : undefined
  }

  async afterCompaction() {
    this.prepared = this.continuing
    if (!this.continuing) return
    await this.converse({ event: 'compacted' })
    // Behind a message of the user's, ours might be the one that causes another request.
    if (!this.ctx.hasPendingMessages()) this.#send({ deliverAs: 'steer' })
  }

  afterRun() {
    this.continuing = this.prepared = false
    if (this.unlogged.size) void guarded(() => this.serveWhenIdle())
  }

  asks(question, open) {
    this.questions[open ? 'add' : 'delete'](question)
    this.pipe.publish()
  }

  branched() {
    this.moved = true
    this.edits.clear()
  }

  async serveWhenIdle() {
    if (this.waitingForIdle) return
    this.waitingForIdle = true
    try {
      while (!this.closed && !this.ctx.isIdle()) await pause(25)
    } finally {
      this.waitingForIdle = false
    }
    if (this.closed) return
    if (this.unlogged.size) await this.logMessages()
    await this.converse({ event: 'safe' })
    if (!this.closed && !this.ctx.isIdle()) await this.serveWhenIdle()
  }
}
