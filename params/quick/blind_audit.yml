adapter_strengths: []
