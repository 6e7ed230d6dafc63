// Works out where a cloud serves a model, and which of the user's logins to use there. Every entry point loads this file
// at start-up, so it must import nothing slow.

import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Cloud } from '../../../core/clouds.ts';
import { ErrandError } from '../../../core/errors.ts';
import type { Environment } from '../../../core/settings.ts';
import { findProgram } from '../../../processes/programs.ts';

/** How a model is reached through a cloud. */
export interface CloudRoute {
  /** The provider whose API the cloud speaks for this model. */
  provider: 'anthropic' | 'openai' | 'google' | 'compatible';
  url: string;
  /** The variables that may hold a key, in order. A key takes the place of the login. */
  keyVariables: string[];
  access: CloudAccess;
}

export interface CloudAccess {
  name: Cloud;
  region?: string;
  /** Whether the environment has a login, so that no key is needed. */
  hasLogin: boolean;
  /** Completes "To log in, …". */
  loginAdvice: string;
}

/** Throws `agent_unavailable` if the environment does not say where the model is. */
export function cloudRoute(cloud: Cloud, modelId: string, env: Environment): CloudRoute {
  return { bedrock, vertex, azure }[cloud](modelId, env);
}

function bedrock(modelId: string, env: Environment): CloudRoute {
  const region = requiredName(['AWS_REGION', 'AWS_DEFAULT_REGION'], env, "Bedrock's region, such as us-east-1");
  const root =
    firstOf(['AWS_ENDPOINT_URL_BEDROCK_RUNTIME', 'ANTHROPIC_BEDROCK_BASE_URL'], env) ??
    `https://bedrock-runtime.${region}.amazonaws.com`;
  const loginAdvice = 'set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or log in with the `aws` command';
  return {
    provider: isClaude(modelId) ? 'anthropic' : 'compatible',
    url: under(root, isClaude(modelId) ? '/anthropic/v1' : '/openai/v1'),
    keyVariables: ['AWS_BEARER_TOKEN_BEDROCK'],
    access: { name: 'bedrock', region, hasLogin: Boolean(awsKeys(env)) || isInstalled('aws', env), loginAdvice },
  };
}

function vertex(modelId: string, env: Environment): CloudRoute {
  const own = (name: string) => (isClaude(modelId) ? [name] : []);
  const projects = [...own('ANTHROPIC_VERTEX_PROJECT_ID'), 'GOOGLE_CLOUD_PROJECT', 'GOOGLE_VERTEX_PROJECT'];
  const project = requiredName(projects, env, "the Google Cloud project's id");
  const regions = [...own('CLOUD_ML_REGION'), 'GOOGLE_CLOUD_LOCATION', 'GOOGLE_VERTEX_LOCATION'];
  const region = firstOf(regions, env) ? requiredName(regions, env, "Vertex AI's location") : 'global';
  const root = firstOf([...own('ANTHROPIC_VERTEX_BASE_URL'), 'GOOGLE_VERTEX_BASE_URL'], env) ?? vertexRoot(region);
  // The open models, such as `meta/llama-4`, are named with their publisher.
  const gemini = modelId.includes('/') ? 'compatible' : 'google';
  const provider = isClaude(modelId) ? 'anthropic' : gemini;
  const api = provider === 'compatible' ? 'endpoints/openapi' : `publishers/${provider}`;
  const loginAdvice =
    'run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a key file';
  return {
    provider,
    url: `${under(root, '/v1')}/projects/${project}/locations/${region}/${api}`,
    keyVariables: ['GOOGLE_CLOUD_ACCESS_TOKEN'],
    access: { name: 'vertex', hasLogin: existsSync(googleLoginFile(env)), loginAdvice },
  };
}

function vertexRoot(region: string): string {
  if (region === 'global') return 'https://aiplatform.googleapis.com';
  const isContinent = region === 'us' || region === 'eu';
  return isContinent
    ? `https://aiplatform.${region}.rep.googleapis.com`
    : `https://${region}-aiplatform.googleapis.com`;
}

function azure(deployment: string, env: Environment): CloudRoute {
  const loginAdvice = 'set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, or run `az login`';
  const access = { name: 'azure', hasLogin: Boolean(azureClient(env)) || isInstalled('az', env), loginAdvice } as const;
  const resource = (variables: string[], address: string) =>
    requiredName([...variables, 'AZURE_RESOURCE_NAME'], env, `the Azure resource's name, or ${address} to its address`);
  if (isClaude(deployment)) {
    const root =
      firstOf(['ANTHROPIC_FOUNDRY_BASE_URL'], env) ??
      `https://${resource(['ANTHROPIC_FOUNDRY_RESOURCE'], 'ANTHROPIC_FOUNDRY_BASE_URL')}.services.ai.azure.com`;
    const keyVariables = ['ANTHROPIC_FOUNDRY_API_KEY', 'AZURE_API_KEY'];
    return { provider: 'anthropic', url: under(root, '/anthropic/v1'), keyVariables, access };
  }
  const root =
    firstOf(['AZURE_OPENAI_ENDPOINT'], env) ?? `https://${resource([], 'AZURE_OPENAI_ENDPOINT')}.openai.azure.com`;
  const keyVariables = ['AZURE_OPENAI_API_KEY', 'AZURE_API_KEY'];
  return { provider: 'openai', url: under(root, '/openai/v1'), keyVariables, access };
}

export function awsKeys(
  env: Environment,
): { accessKeyId: string; secretAccessKey: string; sessionToken?: string } | undefined {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey, AWS_SESSION_TOKEN: token } = env;
  return accessKeyId && secretAccessKey
    ? { accessKeyId, secretAccessKey, sessionToken: token || undefined }
    : undefined;
}

/** The file of Google's Application Default Credentials. */
export function googleLoginFile(env: Environment): string {
  const folder = env.CLOUDSDK_CONFIG || join(env.HOME || homedir(), '.config/gcloud');
  return env.GOOGLE_APPLICATION_CREDENTIALS || join(folder, 'application_default_credentials.json');
}

export function azureClient(env: Environment): { tenant: string; id: string; secret: string } | undefined {
  const { AZURE_TENANT_ID: tenant, AZURE_CLIENT_ID: id, AZURE_CLIENT_SECRET: secret } = env;
  return tenant && id && secret ? { tenant, id, secret } : undefined;
}

function isClaude(modelId: string): boolean {
  return /claude/i.test(modelId);
}

function isInstalled(program: string, env: Environment): boolean {
  return findProgram(program, { env, cwd: '/' }) !== undefined;
}

/** Adds a path to an address that people may give with all, some or none of that path. */
function under(address: string, path: string): string {
  const root = address.replace(/\/+$/, '');
  const given = [path, path.replace(/\/v1$/, '')].find((start) => root.endsWith(start)) ?? '';
  return root + path.slice(given.length);
}

function firstOf(variables: string[], env: Environment): string | undefined {
  return variables.map((name) => env[name]?.trim()).find(Boolean);
}

/** The value becomes a part of an address, so it may hold nothing that would lead to another host. */
function requiredName(variables: string[], env: Environment, meaning: string): string {
  const variable = variables.find((name) => env[name]?.trim());
  const value = firstOf(variables, env);
  if (value && /^[\w-]+$/.test(value)) return value;
  const problem = value ? `${variable} is "${value}", which is not a plain name. Set it` : `Set ${variables[0]}`;
  throw new ErrandError('agent_unavailable', `${problem} to ${meaning}.`);
}
