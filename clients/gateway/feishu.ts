import type { FeishuOptions } from './feishu/index.ts'
import type { Channel } from './types.ts'

export type { FeishuOptions }

/** A Feishu or Lark bot. It needs the package `taploop-feishu`, and says how to install that. */
export async function feishu(options: FeishuOptions): Promise<Channel> {
  const { loadAddOn } = await import('taploop/marketplace')
  return (await loadAddOn<{ feishu: typeof feishu }>('feishu')).feishu(options)
}
