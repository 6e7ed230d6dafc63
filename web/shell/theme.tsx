import { Moon, Sun, SunMoon } from 'lucide-react';
import { useLayoutEffect } from 'react';
import { stored } from '../api/stored.ts';

const chosen = stored('theme');

const THEMES = {
  system: { Icon: SunMoon, next: 'dark' },
  dark: { Icon: Moon, next: 'light' },
  light: { Icon: Sun, next: 'system' },
};

export function ThemeButton() {
  const value = chosen.useValue();
  const theme = value === 'dark' || value === 'light' ? value : 'system';
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  const { Icon, next } = THEMES[theme];
  const label = `Theme: ${theme}`;
  return (
    <button type="button" className="bare" aria-label={label} title={label} onClick={() => chosen.set(next)}>
      <Icon />
    </button>
  );
}
