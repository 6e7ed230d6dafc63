export const PATH_PARAMETER = {
  type: 'string' as const,
  description: 'Relative to your folder, or absolute',
  required: true as const,
  aliases: ['file_path', 'file', 'file_name', 'absolute_path', 'target_file'],
};
