// What Python can have pi or omp do. Each returns once its effect is in the log, or is sure to be in the next request.
import { MODEL_MS, STEP_MS } from './link.mjs'

export const KEY = 'ctxtop'
export const textBlocks = text => [{ type: 'text', text }]
export const pause = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds))

export async function until(condition, milliseconds) {
  for (const deadline = performance.now() + milliseconds; !condition(); await pause(1)) if (performance.now() > deadline) return false
  return true
}

/** For one conversation. `slot` is set while a hook of the host's waits for a checkpoint. */
export class Primitives {
  #compaction
  #usage

  constructor(agent, slot) {
    Object.assign(this, { agent, slot, api: agent.api, ctx: agent.ctx })
  }

  perform({ op, ...args }) {
    if (this.agent.closed) throw new Error('the session was closed')
    return this[op](args)
  }

  store({ data, unedit = [] }) {
    this.api.appendEntry(KEY, data)
    for (const id of unedit) this.agent.edits.delete(id)
  }

  async add({ message }) {
    this.agent.add(message)
    if (this.ctx.isIdle()) await this.agent.logMessages()
    this.agent.pipe.publish()
  }

  edit({ id, content }) {
    this.agent.edits.set(id, content)
  }

  /** The host's own compaction, in which `answer` speaks for us. In mid-turn it would abort the turn. */
  async #compact(answer) {
    if (!this.ctx.isIdle()) throw new Error('a turn has begun; ask again')
    this.agent.asked = answer
    try {
      // omp also rejects a promise, and exits if nothing catches that.
      await new Promise((onComplete, onError) => this.ctx.compact({ onComplete, onError })?.catch(onError))
    } finally {
      this.agent.asked = undefined
    }
  }

  compact() {
    return this.#compact(() => {})
  }

  /** Has the host wait for a checkpoint, unless it does already. */
  async open() {
    if (this.slot) return
    const [slot, asked] = [Promise.withResolvers(), Promise.withResolvers()]
    this.agent.listenLate.compaction()
    this.#compaction = this.#compact(async () => {
      asked.resolve(this.slot = slot)
      return await slot.promise ?? { cancel: true }
    })
    await Promise.race([asked.promise, this.#compaction])
    if (!this.slot) throw new Error('another extension answered first')
  }

  async commit({ summary, kept, details }) {
    const { agent, slot } = this
    this.slot = undefined
    slot.resolve({ summary, firstKeptEntryId: kept ?? agent.log.getLeafId(), details, usage: this.#usage })
    await this.#compaction
    if (!await until(() => agent.isLogged(details.id), STEP_MS)) throw new Error('the host did not take the checkpoint')
  }

  /** pi only. */
  async askModel({ prompt, options: { provider, model: name, maxTokens } }) {
    const { api, ctx } = this
    const { convertToLlm } = await this.agent.importHost()
    const model = name ? ctx.modelRegistry.find(provider, name) : ctx.model
    if (!model) throw new Error(`pi has no model ${provider}/${name}`)
    const messages = convertToLlm(ctx.sessionManager.buildSessionProjection().messages)
    messages.push({ role: 'user', content: textBlocks(prompt), timestamp: Date.now() })
    const signal = AbortSignal.any([AbortSignal.timeout(MODEL_MS), ctx.signal, this.agent.compactionSignal].filter(Boolean))
    const reasoning = api.getThinkingLevel() === 'off' ? undefined : api.getThinkingLevel()
    const reply = await ctx.modelRegistry.streamSimple(model, { messages }, { signal, maxTokens, reasoning, sessionId: this.agent.id }).result()
    if (reply.stopReason !== 'stop') throw new Error(reply.errorMessage ?? `the reply ended with ${reply.stopReason}`)
    this.#usage = reply.usage
    return reply.content.map(block => block.text ?? '').join('')
  }
}
