import { writeFiles, writeSkill } from '../model/work.mjs'

const kb = text => Buffer.byteLength(text) / 1000

export default {
  about:
    "The first request's system prompt, and its tool definitions as JSON. Taploop's session is interactive and has a skill, so it has all its tools but those for MCP servers.",
  engines: ['taploop', 'pi'],
  samples: 1,
  columns: { totalKb: 'KB', systemKb: 'System prompt', toolsKb: 'Tools', tools: 'Number of tools' },
  targets: [{ text: 'KB', value: ({ own }) => own('totalKb'), must: 12, aim: 10 }],

  prepare({ project }) {
    writeFiles(project, 1)
    writeSkill(project, 1)
  },

  async sample({ run }) {
    const { system, tools } = (await run()).prompt
    const [systemKb, toolsKb] = [kb(system), kb(JSON.stringify(tools))]
    return { totalKb: systemKb + toolsKb, systemKb, toolsKb, tools: tools.length }
  },

  async measure({ startEngine }) {
    const engine = await startEngine()
    await engine.visit(1, { interactive: true })
    await engine.close()
  },
}
