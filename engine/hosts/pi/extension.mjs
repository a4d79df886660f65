// ctxtop's extension for pi and omp: a pipe to a Python child, which makes every decision and writes every text.
// If Python is silent, the host carries on alone.
import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { Agent, guarded } from './agent.mjs'
import { Child, Mailbox } from './link.mjs'

const SHARED = Symbol.for('ctxtop.pipe')

/** One child and one mailbox for all the sessions of a process. omp loads us anew for each subagent. */
class Pipe {
  agents = new Set()

  constructor(host) {
    const { python, config, run } = JSON.parse(readFileSync(fileURLToPath(new URL('settings.json', import.meta.url)), 'utf8'))
    const { folder } = this.mailbox = new Mailbox(run)
    this.child = new Child([python, '-P', '-m', 'ctxtop.engine.hosts.pi.child', folder, config, host], folder, () => guarded(() => {
      this.publish()
      if (!this.child.problem) return Promise.all([...[...this.agents].map(agent => agent.introduce()), this.checkMail()])
    }))
    this.mailbox.open(this.child, () => this.checkMail(), guarded)
  }

  publish() {
    const open = [...this.agents].filter(agent => !agent.closed)
    if (!this.child.stopped) this.mailbox.publish(this.child.problem, Object.fromEntries(open.map(agent => [agent.id, agent.status()])))
  }

  async checkMail() {
    const mail = await this.child.mail()
    for (const agent of this.agents) {
      if (mail?.now?.includes(agent.id)) void agent.converse({ event: 'now' })
      if (mail?.safe?.includes(agent.id)) void guarded(() => agent.serveWhenIdle())
    }
    return mail
  }

  leave(agent, forGood) {
    agent.left = true
    this.agents.delete(agent)
    void this.child.forget(agent.id)
    if (this.agents.size || !forGood) return this.publish()
    delete globalThis[SHARED]
    this.child.stop()
    this.mailbox.close()
  }
}

export function extend(api, importHost) {
  const omp = 'zod' in api
  const listening = new Set()
  const tools = new Map()
  let agent

  const on = (event, handle) => {
    if (!listening.has(event)) api.on(event, (...given) => guarded(() => agent && handle(...given)))
    listening.add(event)
  }
  // omp gives up its background summaries and its early tool runs for whoever listens to these, so they are added late.
  const listenLate = {
    compaction: () => on('session_before_compact', event => agent.beforeCompaction(event)),
    calls: () => on('tool_call', event => agent.beforeCall(event)),
    approvals: () => guarded(() => {
      if (api.pi.settings.get('tools.speculativeExecution.enabled')) return
      on('tool_approval_requested', event => agent.asks(event.toolCallId, true))
      on('tool_approval_resolved', event => agent.asks(event.toolCallId, false))
    }),
  }

  const open = (_, ctx) => guarded(() => {
    const pipe = globalThis[SHARED] ??= new Pipe(omp ? 'omp' : 'pi')
    if (agent) pipe.leave(agent, false)
    pipe.agents.add(agent = new Agent({ api, ctx, omp, pipe, tools, listenLate, importHost, current: () => agent }))
    pipe.publish()
    void agent.introduce()
  })
  for (const event of omp ? ['session_start', 'session_switch', 'session_branch'] : ['session_start']) api.on(event, open)
  on('session_shutdown', () => {
    agent.pipe.leave(agent, true)
    agent = undefined
  })
  on('session_tree', () => agent.branched())
  on('before_agent_start', event => agent.beforeRun(event))
  on('context', event => agent.beforeRequest(event))
  on('session_compact', () => agent.afterCompaction())
  on('agent_end', () => agent.afterRun())
  if (omp) {
    // From here on, a message would reach the next session's context.
    for (const event of ['session_before_switch', 'session_before_branch']) on(event, () => { agent.leaving = true })
    on('auto_compaction_start', event => { agent.compactionReason = event.reason })
    on('auto_compaction_end', () => { agent.compactionReason = undefined })
  } else {
    on('turn_end', event => agent.afterStep(event))
    on('ui_prompt_start', () => agent.asks('dialog', true))
    on('ui_prompt_end', () => agent.asks('dialog', false))
    on('model_select', () => agent.pipe.publish())
    listenLate.compaction()
  }
}
