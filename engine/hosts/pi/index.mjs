// What pi and omp load. Only this file can import the host's own package, and only this one is read anew on a reload.
import { extend } from './extension.mjs'

export default api => extend(api, () => import('@earendil-works/pi-coding-agent'))
