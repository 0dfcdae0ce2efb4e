import type { Channel } from './types.ts'

/** Options of `feishu`, from the developer console. */
export interface FeishuOptions {
  readonly appId: string
  readonly appSecret: string
  /** With both of these, events come by webhook. Default: over the long connection. */
  readonly encryptKey?: string
  readonly verificationToken?: string
  /** For Lark, `https://open.larksuite.com`. Default: `https://open.feishu.cn`. */
  readonly baseUrl?: string
}

/** A Feishu or Lark bot. It needs the package `taploop-feishu`, and says how to install that. */
export async function feishu(options: FeishuOptions): Promise<Channel> {
  const { loadAddOn } = await import('taploop/marketplace')
  return (await loadAddOn<{ feishu: typeof feishu }>('feishu')).feishu(options)
}
