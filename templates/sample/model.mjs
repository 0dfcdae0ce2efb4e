import { scriptedModel } from 'taploop/testing'
import { conclude, fixMedian } from './script.mjs'

export default scriptedModel([...fixMedian, conclude])
