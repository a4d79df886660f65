// What Python can have DSH do. What is checked here is only what would make a session unloadable.
import { randomUUID } from 'node:crypto'
import { MODEL_MS } from './link.mjs'

export const textBlocks = text => [{ type: 'text', text }]
const userMessage = (text, source) => ({ id: randomUUID(), role: 'user', content: textBlocks(text), source })
export const ourMessage = ({ text, record, media = [] }) => ({
  ...userMessage(text, { kind: 'plugin:ctxtop', form: 'notice', summary: 'ctxtop', ctxtop: record }),
  content: [...textBlocks(text), ...media],
})
// A log of an older format would never migrate with a message of ours in it.
const CHECKPOINT_SOURCES = { 3: { kind: 'plugin', plugin: 'compact' }, 4: { kind: 'compact-checkpoint' } }
export const isWritable = session => session.header.version in CHECKPOINT_SOURCES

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
export class Primitives {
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
