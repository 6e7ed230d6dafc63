// The clouds through which a company reaches models, and the variables that their clients read.

import type { Environment } from './settings.ts';

export type Cloud = 'bedrock' | 'vertex' | 'azure';

interface CloudEntry {
  /** Matches the names that agent programs give this cloud as a provider, as in `amazon-bedrock/MODEL`. */
  provider: RegExp;
  /** The variables that make Claude Code use this cloud. */
  switches: string[];
  /** Credentials, and what says where to use them. */
  variables: string[];
}

const names = (text: string) => text.trim().split(/\s+/);

const CLOUDS: Record<Cloud, CloudEntry> = {
  bedrock: {
    provider: /bedrock|^aws$/i,
    switches: names('CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_USE_MANTLE CLAUDE_CODE_USE_ANTHROPIC_AWS'),
    variables: names(`
      AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_BEARER_TOKEN_BEDROCK AWS_CREDENTIAL_EXPIRATION
      AWS_PROFILE AWS_REGION AWS_DEFAULT_REGION AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE AWS_CA_BUNDLE
      AWS_ROLE_ARN AWS_ROLE_SESSION_NAME AWS_WEB_IDENTITY_TOKEN_FILE AWS_ENDPOINT_URL AWS_ENDPOINT_URL_BEDROCK_RUNTIME
      AWS_CONTAINER_CREDENTIALS_RELATIVE_URI AWS_CONTAINER_CREDENTIALS_FULL_URI AWS_CONTAINER_AUTHORIZATION_TOKEN
      AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE AWS_EC2_METADATA_DISABLED
      ANTHROPIC_BEDROCK_BASE_URL ANTHROPIC_BEDROCK_MANTLE_BASE_URL CLAUDE_CODE_SKIP_BEDROCK_AUTH CLAUDE_CODE_SKIP_MANTLE_AUTH
      ANTHROPIC_AWS_API_KEY ANTHROPIC_AWS_BASE_URL ANTHROPIC_AWS_WORKSPACE_ID CLAUDE_CODE_SKIP_ANTHROPIC_AWS_AUTH`),
  },
  vertex: {
    provider: /vertex/i,
    switches: names('CLAUDE_CODE_USE_VERTEX CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD'),
    variables: names(`
      GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_ACCESS_TOKEN GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_PROJECT_ID
      GOOGLE_CLOUD_LOCATION GOOGLE_CLOUD_QUOTA_PROJECT GCLOUD_PROJECT CLOUDSDK_CONFIG CLOUD_ML_REGION
      GOOGLE_GENAI_USE_VERTEXAI GOOGLE_VERTEX_API_KEY GOOGLE_VERTEX_BASE_URL GOOGLE_VERTEX_PROJECT GOOGLE_VERTEX_LOCATION
      VERTEX_LOCATION VERTEX_CREDENTIALS_PATH ANTHROPIC_VERTEX_PROJECT_ID ANTHROPIC_VERTEX_BASE_URL CLAUDE_CODE_SKIP_VERTEX_AUTH
      ANTHROPIC_GOOGLE_CLOUD_BASE_URL ANTHROPIC_GOOGLE_CLOUD_PROJECT ANTHROPIC_GOOGLE_CLOUD_LOCATION
      ANTHROPIC_GOOGLE_CLOUD_WORKSPACE_ID CLAUDE_CODE_GOOGLE_CREDENTIAL_HOSTS`),
  },
  azure: {
    provider: /azure|foundry/i,
    switches: names('CLAUDE_CODE_USE_FOUNDRY'),
    variables: names(`
      AZURE_API_KEY AZURE_RESOURCE_NAME AZURE_OPENAI_API_KEY AZURE_OPENAI_ENDPOINT AZURE_OPENAI_AD_TOKEN
      AZURE_COGNITIVE_SERVICES_API_KEY AZURE_COGNITIVE_SERVICES_RESOURCE_NAME AZURE_FOUNDRY_API_KEY AZURE_FOUNDRY_BASE_URL
      AZURE_TENANT_ID AZURE_CLIENT_ID AZURE_CLIENT_SECRET AZURE_CLIENT_CERTIFICATE_PATH AZURE_CLIENT_CERTIFICATE_PASSWORD
      AZURE_FEDERATED_TOKEN_FILE AZURE_AUTHORITY_HOST AZURE_TOKEN_CREDENTIALS AZURE_CONFIG_DIR
      ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_FOUNDRY_AUTH_TOKEN ANTHROPIC_FOUNDRY_BASE_URL ANTHROPIC_FOUNDRY_RESOURCE
      CLAUDE_CODE_SKIP_FOUNDRY_AUTH`),
  },
};

export const ALL_CLOUDS = Object.keys(CLOUDS) as Cloud[];

/** Every variable that a client of these clouds reads. */
export function cloudVariables(clouds: Cloud[]): string[] {
  return clouds.flatMap((cloud) => [...CLOUDS[cloud].switches, ...CLOUDS[cloud].variables]);
}

/** The clouds that these providers stand for. A model counts as the provider before its first `/` or `:`. */
export function cloudsOfProviders(providers: (string | undefined)[]): Cloud[] {
  const ids = providers.map((provider) => provider?.split(/[/:]/)[0] ?? '');
  return ALL_CLOUDS.filter((cloud) => ids.some((id) => CLOUDS[cloud].provider.test(id)));
}

/** The clouds that Claude Code's `CLAUDE_CODE_USE_…` variables switch on. */
export function cloudsSwitchedOn(env: Environment): Cloud[] {
  const isOn = (name: string) => /^(1|true|yes|on)$/i.test(env[name]?.trim() ?? '');
  return ALL_CLOUDS.filter((cloud) => CLOUDS[cloud].switches.some(isOn));
}
