// What the pipes of hosts that run on Node share: the Python child (resident.py), and the mailbox (mailbox.py).
import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, utimesSync, watch, writeFileSync } from 'node:fs'
import { join } from 'node:path'

const PROTOCOL = 2
const PING_MS = 5000
export const STEP_MS = 2000
export const START_MS = 30_000
export const TOOL_MS = 120_000
export const MODEL_MS = 300_000

export const describe = error => String(error?.message ?? error)

/** Whether the messages with these records already show all that this one does. */
export const isShown = (record, records) =>
  ['carries', 'pointers', 'lifts'].every(field => (record[field] ?? []).every(key => records.some(each => each[field]?.includes(key))))

/** The Python process, restarted with back-off. */
export class Child {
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
    else if (reply) this.#lost(child, 'the plugin and ctxtop are different versions; install it again and restart the host')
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
      // An answer that arrived while the host itself was busy is read before the child is given up on.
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

  /** Tells of an event, and has `perform` do each action that Python asks for. Resolves to its answer, if one comes. */
  async converse(event, patience, perform) {
    const id = randomUUID()
    let message = { id, ...event }
    while (true) {
      const asked = performance.now()
      const reply = await this.ask(message, Math.max(patience.left, 50))
      patience.left -= performance.now() - asked
      if (!reply?.action) return reply?.done
      message = { id, event: 'outcome', session: event.session }
      try {
        message.value = await perform(reply.action)
      } catch (error) {
        message.error = describe(error)
      }
    }
  }

  /** Waits for the first start only, and only once. */
  async awaitStart(patience) {
    if (!this.started) return
    const asked = performance.now()
    let timer
    await Promise.race([this.started, new Promise(resolve => { timer = setTimeout(resolve, patience.left) })])
    clearTimeout(timer)
    this.started = undefined
    patience.left -= performance.now() - asked
  }

  /** The sessions with requests that can be served `now`, and those that need a `safe` point. */
  async mail() {
    if (!this.problem) return (await this.ask({ id: randomUUID(), event: 'mail' }, PING_MS))?.done
  }

  async forget(session) {
    if (!this.problem) await this.ask({ id: randomUUID(), event: 'gone', gone: session }, PING_MS)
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

/** This process's folder in `run`: its status, and the operator's requests. */
export class Mailbox {
  #published
  #watcher
  #heartbeat

  constructor(run) {
    this.folder = join(run, `${process.pid}-${randomUUID().slice(0, 8)}`)
    mkdirSync(this.folder, { recursive: true, mode: 0o700 })
  }

  publish(problem, sessions) {
    const status = JSON.stringify({ protocol: PROTOCOL, problem, sessions })
    if (status !== this.#published) this.#write(status)
  }

  /** Sooner than the watcher tells of it. */
  hasMail() {
    return readdirSync(this.folder).some(file => file.endsWith('.queued'))
  }

  #write(status) {
    writeFileSync(join(this.folder, '.plugin.tmp'), status, { mode: 0o600 })
    renameSync(join(this.folder, '.plugin.tmp'), join(this.folder, 'plugin.json'))
    this.#published = status
  }

  /** Calls `checkMail` when a request arrives, and at each heartbeat. `guarded` runs work that must not throw. */
  open(child, checkMail, guarded) {
    const watchMail = () => {
      this.#watcher?.close()
      this.#watcher = watch(this.folder, { persistent: false }, (_, file) => file?.endsWith('.queued') && guarded(checkMail))
      this.#watcher.on('error', () => {})
    }
    // The heartbeat shows that the host lives, and makes the mailbox again if someone has removed it.
    const beat = async () => {
      const status = join(this.folder, 'plugin.json')
      if (!existsSync(status)) {
        mkdirSync(this.folder, { recursive: true, mode: 0o700 })
        this.#write(this.#published)
        watchMail()
      }
      utimesSync(status, new Date(), new Date())
      if (await checkMail()) child.provedHealthy()
    }
    void guarded(watchMail)
    this.#heartbeat = setInterval(() => guarded(beat), PING_MS).unref()
  }

  close() {
    clearInterval(this.#heartbeat)
    this.#watcher?.close()
    // The status goes first. While it is there, a request that has vanished counts as cancelled.
    rmSync(join(this.folder, 'plugin.json'), { force: true })
    rmSync(this.folder, { recursive: true, force: true })
  }
}
