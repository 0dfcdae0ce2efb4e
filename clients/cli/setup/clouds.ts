import { clouds, cloudUrl } from 'taploop/kit/models'
import { type ModelSettings, proxyFor } from 'taploop/plugins'
import type { Environment } from '../../common/setup/home.ts'

type Settings = Partial<ModelSettings>
type Filled = 'apiKey' | 'baseUrl' | 'region' | 'project'

/** The package that has a cloud's adapter, and about how much of the disk its SDK takes. */
export interface CloudAddOn {
  readonly name: string
  readonly sdk: string
  readonly megabytes: number
}

interface CloudProvider {
  readonly title: string
  readonly addOn: CloudAddOn
  readonly signIn: string
  /** The model to use if none is named. */
  readonly model?: string
  /** The variable with which people choose this cloud in Claude Code. */
  readonly chosenBy?: string
  /** The variables that fill in each setting. The first that is set counts. */
  readonly variables: { readonly [Key in Filled]?: readonly string[] }
}

const azure = { name: 'model-azure', sdk: "Azure's SDKs", megabytes: 110 }

/** What the command knows of each cloud. */
export const cloudProviders = new Map<string | undefined, CloudProvider>([
  [
    'bedrock',
    {
      title: 'Claude on Amazon Bedrock',
      addOn: { name: 'model-bedrock', sdk: "Bedrock's SDK", megabytes: 65 },
      signIn: 'aws sso login',
      model: 'global.anthropic.claude-sonnet-5-6',
      chosenBy: 'CLAUDE_CODE_USE_BEDROCK',
      variables: {
        apiKey: ['AWS_BEARER_TOKEN_BEDROCK'],
        baseUrl: ['ANTHROPIC_BEDROCK_BASE_URL'],
        region: ['AWS_REGION', 'AWS_DEFAULT_REGION'],
      },
    },
  ],
  [
    'vertex',
    {
      title: 'Claude on Google Vertex AI',
      addOn: { name: 'model-vertex', sdk: "Vertex AI's SDK", megabytes: 60 },
      signIn: 'gcloud auth application-default login',
      model: 'claude-sonnet-5-6',
      chosenBy: 'CLAUDE_CODE_USE_VERTEX',
      variables: {
        baseUrl: ['ANTHROPIC_VERTEX_BASE_URL'],
        region: ['CLOUD_ML_REGION'],
        project: ['ANTHROPIC_VERTEX_PROJECT_ID', 'GOOGLE_CLOUD_PROJECT'],
      },
    },
  ],
  [
    'foundry',
    {
      title: 'Claude on Microsoft Foundry',
      addOn: azure,
      signIn: 'az login',
      model: 'claude-sonnet-5-6',
      chosenBy: 'CLAUDE_CODE_USE_FOUNDRY',
      variables: { apiKey: ['ANTHROPIC_FOUNDRY_API_KEY'], baseUrl: ['ANTHROPIC_FOUNDRY_BASE_URL'] },
    },
  ],
  [
    'azure-openai',
    {
      title: 'Azure OpenAI',
      addOn: azure,
      signIn: 'az login',
      variables: { apiKey: ['AZURE_OPENAI_API_KEY'], baseUrl: ['AZURE_OPENAI_ENDPOINT'] },
    },
  ],
])

/** The cloud that the environment chooses, if any. */
export function impliedCloud(env: Environment): string | undefined {
  const isOn = (name = ''): boolean => /^(1|true|yes|on)$/i.test(env[name]?.trim() ?? '')
  return [...cloudProviders].find(([, { chosenBy }]) => isOn(chosenBy))?.[0]
}

/** A cloud's model, with what its settings leave out taken from the environment. */
export function withCloudVariables(model: Settings, env: Environment): Settings {
  const { variables = {} } = cloudProviders.get(model.provider) ?? {}
  const setting = (key: Filled): string | undefined =>
    model[key] ?? variables[key]?.map(name => env[name]?.trim()).find(Boolean)
  const resource = model.provider === 'foundry' && env.ANTHROPIC_FOUNDRY_RESOURCE?.trim()
  const ofResource = resource ? `https://${resource}.services.ai.azure.com` : undefined
  const filled = {
    ...model,
    apiKey: setting('apiKey'),
    // A saved key is never sent to a URL from the environment.
    baseUrl: model.apiKey ? model.baseUrl : (setting('baseUrl') ?? ofResource),
    region: setting('region'),
    project: setting('project'),
  }
  const url = cloudUrl(filled) ?? ''
  return { ...filled, proxy: model.proxy ?? (URL.canParse(url) ? proxyFor(url, env) : undefined) }
}

/** What to tell a person whose settings do not say where a cloud's model is. */
export function lackAtCloud(model: Settings): string | undefined {
  const key = clouds.get(model.provider)?.urlIn ? 'region' : 'baseUrl'
  if (model[key]) return undefined
  const variable = cloudProviders.get(model.provider)?.variables[key]?.[0]
  const other = key === 'baseUrl' && model.apiKey ? '' : `, or ${variable}`
  return `${model.provider} needs a ${key}. Set it in settings.json${other}.`
}
