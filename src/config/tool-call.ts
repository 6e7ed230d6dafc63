// FORWARD
export * from './requests.ts';
