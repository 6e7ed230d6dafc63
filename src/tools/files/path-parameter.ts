export const PATH_PARAMETER = {
  type: 'string' as const,
  description: 'Absolute, or relative to your folder',
  required: true as const,
  aliases: ['file_path', 'file', 'file_name', 'absolute_path', 'target_file'],
};
